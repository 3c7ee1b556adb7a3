#include "platform/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <memory>

namespace dwell {

std::string read_system_file(const std::string& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "re"),
                                                             &std::fclose);
  std::string contents;
  std::array<char, 4096> block = {};
  for (size_t size = block.size(); file && size == block.size();) {
    size = std::fread(block.data(), 1, block.size(), file.get());
    contents.append(block.data(), size);
  }
  return contents;
}

bool replace_file(const std::filesystem::path& path, std::string_view contents) {
  unlink(path.c_str());
  std::FILE* const file = std::fopen(path.c_str(), "wbx");
  if (file == nullptr) return false;
  const bool written = std::fwrite(contents.data(), 1, contents.size(), file) == contents.size();
  return std::fclose(file) == 0 && written;
}

void touch_file(const std::filesystem::path& path) {
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
}

}  // namespace dwell
