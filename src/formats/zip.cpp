#include "formats/zip.h"

#include <minizip/unzip.h>

#include <algorithm>
#include <memory>

#include "base/errors.h"
#include "base/limits.h"

namespace dwell {
namespace {

/// Memory as the stream that minizip reads.
struct Stream {
  std::span<const uint8_t> bytes;
  uint64_t position = 0;

  static uLong read(void*, void* self, void* to, uLong size) {
    auto& [all, next] = *static_cast<Stream*>(self);
    const uint64_t count = std::min<uint64_t>(size, all.size() - next);
    std::copy_n(all.data() + next, count, static_cast<uint8_t*>(to));
    next += count;
    return count;
  }

  static long seek(void*, void* self, ZPOS64_T offset, int origin) {
    auto& [all, next] = *static_cast<Stream*>(self);
    if (origin == ZLIB_FILEFUNC_SEEK_CUR) offset += next;
    if (origin == ZLIB_FILEFUNC_SEEK_END) offset += all.size();
    if (offset > all.size()) return -1;
    next = offset;
    return 0;
  }

  unzFile open() {
    zlib_filefunc64_def functions = {
        .zopen64_file = [](void* self, const void*, int) { return self; },
        .zread_file = read,
        .ztell64_file = [](void*, void* self) -> ZPOS64_T {
          return static_cast<Stream*>(self)->position;
        },
        .zseek64_file = seek,
        .zclose_file = [](void*, void*) { return 0; },
        .zerror_file = [](void*, void*) { return 0; },
        .opaque = this};
    return unzOpen2_64("", &functions);
  }
};

std::pair<std::string, std::string> read_entry(unzFile archive, uint64_t& room) {
  unz_file_info64 info = {};
  const auto describe = [&](std::string& name) {
    return unzGetCurrentFileInfo64(archive, &info, name.data(), name.size(), nullptr, 0, nullptr,
                                   0);
  };
  std::string name;
  describe(name);
  name.resize(info.size_filename);
  require(describe(name) == UNZ_OK, "the zip is damaged");
  require<UnsupportedError>(info.uncompressed_size <= room, "the packed file '", name,
                            "' is too large");
  room -= info.uncompressed_size;
  MemoryLimit::claim(static_cast<int64_t>(info.uncompressed_size + name.size()));

  std::string contents(info.uncompressed_size, '\0');
  const auto size = static_cast<int>(contents.size());
  const bool is_intact = unzOpenCurrentFile(archive) == UNZ_OK &&
                         unzReadCurrentFile(archive, contents.data(), size) == size &&
                         unzCloseCurrentFile(archive) == UNZ_OK;
  require(is_intact, "the packed file '", name, "' is damaged");
  return {std::move(name), std::move(contents)};
}

}  // namespace

std::map<std::string, std::string> unzip(std::span<const uint8_t> bytes, int32_t most_bytes) {
  Stream stream{bytes};
  const std::unique_ptr<void, int (*)(unzFile)> archive(stream.open(), unzClose);
  std::map<std::string, std::string> files;
  if (!archive) return files;
  uint64_t room = most_bytes;
  for (int status = unzGoToFirstFile(archive.get()); status == UNZ_OK;
       status = unzGoToNextFile(archive.get())) {
    files.insert(read_entry(archive.get(), room));
  }
  return files;
}

}  // namespace dwell
