#include "platform/open_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/errors.h"

namespace dwell {

// Without O_NONBLOCK, opening a pipe would wait for a writer.
OpenFile::OpenFile(const std::filesystem::path& path)
    : handle_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)) {
  if (handle_ < 0) fail("cannot open the file: ", std::generic_category().message(errno));
  struct stat status = {};
  if (fstat(handle_, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(handle_);
    fail(S_ISDIR(status.st_mode) ? "this is a folder, not a model file"
                                 : "this is not a regular file");
  }
  size_ = status.st_size;
  ++count_;
}

OpenFile::~OpenFile() {
  close(handle_);
  --count_;
}

bool OpenFile::read(std::span<std::byte> bytes) const {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t got =
        pread(handle_, bytes.data() + done, bytes.size() - done, static_cast<off_t>(done));
    if (got == 0 || (got < 0 && errno != EINTR)) return false;
    if (got > 0) done += got;
  }
  return true;
}

}  // namespace dwell
