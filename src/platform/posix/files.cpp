#include "platform/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>

#include "platform/posix/system_files.h"
#include "platform/process.h"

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

std::filesystem::path utf8_path(std::string_view name) { return name; }

std::filesystem::path real_path(const std::filesystem::path& path, std::error_code& error) {
  return std::filesystem::canonical(path, error);
}

std::filesystem::path cache_folder() {
  if (std::string folder = environment("XDG_CACHE_HOME"); !folder.empty()) return folder;
  const std::filesystem::path home = environment("HOME");
  return home.empty() ? home : home / ".cache";
}

std::error_code replace_file(const std::filesystem::path& path, std::string_view contents) {
  // Processes in different containers may share a folder and a process id.
  const std::filesystem::path draft =
      path.parent_path() / (".dwell-" + std::to_string(std::random_device()()) + ".tmp");
  if (std::FILE* const file = std::fopen(draft.c_str(), "wbxe")) {
    const bool written = std::fwrite(contents.data(), 1, contents.size(), file) == contents.size();
    if (std::fclose(file) == 0 && written && std::rename(draft.c_str(), path.c_str()) == 0)
      return {};
  }
  const std::error_code error(errno, std::generic_category());
  std::remove(draft.c_str());
  return error;
}

void touch_file(const std::filesystem::path& path) {
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
}

}  // namespace dwell
