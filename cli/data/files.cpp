#include "data/files.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "data/interrupts.h"
#include "dwell/error.h"
#include "system/system.h"
#include "vision/lower_case.h"

namespace dwell::cli {
namespace {

namespace fs = std::filesystem;

constexpr auto kInputExtensions =
    std::to_array<std::string_view>({".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".png", ".webp",
                                     ".bmp", ".tif", ".tiff", ".npy", ".npz"});

bool is_input(const fs::directory_entry& entry) {
  // A link that leads nowhere is reported when it is read. A pipe would wait for ever.
  std::error_code ignored;
  return !entry.is_other(ignored) && !is_hidden(entry.path()) &&
         std::ranges::count(kInputExtensions, lower_case_suffix(entry.path())) > 0;
}

bool write_bytes(const fs::path& path, std::string_view bytes) {
  std::FILE* const file = open_stream(path, "wb");
  if (file == nullptr) return false;
  const bool written = std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
  return std::fclose(file) == 0 && written;
}

}  // namespace

std::string read_file(const fs::path& path, size_t most_bytes) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(open_stream(path, "rb"));
  if (!file) throw InputError(std::strerror(errno));
  // A pipe has no size to ask for, and a device such as /dev/zero has no end.
  if (fs::is_character_file(path)) throw InputError("a device is not a file");
  const auto check_size = [&](size_t size) {
    if (size <= most_bytes) return;
    throw InputError("the file is larger than the limit of " + std::to_string(most_bytes >> 20) +
                     " MiB");
  };
  if (fs::is_regular_file(path)) check_size(fs::file_size(path));
  std::string bytes;
  std::array<char, 1 << 16> chunk;
  while (const size_t count = std::fread(chunk.data(), 1, chunk.size(), file.get())) {
    check_size(bytes.size() + count);
    bytes.append(chunk.data(), count);
  }
  if (std::ferror(file.get()) != 0) throw InputError(std::strerror(errno));
  return bytes;
}

std::string lower_case_suffix(const fs::path& path) {
  return vision::lower_case(path.extension().string());
}

void replace_file(const fs::path& path, std::string_view bytes) {
  const Uninterrupted whole(Uninterrupted::file);
  if (const std::error_code error = dwell::replace_file(path, bytes)) {
    throw Error("cannot write " + path.string() + ": " + error.message());
  }
}

void write_file(const fs::path& path, std::string_view bytes) {
  // A pipe or a device must not be replaced, nor a link such as /dev/stdout.
  if (!fs::is_other(path)) {
    std::error_code missing;
    const fs::path real = real_path(path, missing);
    return replace_file(missing ? path : real, bytes);
  }
  if (!write_bytes(path, bytes)) {
    throw Error("cannot write " + path.string() + ": " + std::strerror(errno));
  }
}

Listing list_inputs(const fs::path& path, bool is_recursive,
                    const std::vector<fs::path>& skipped_folders) {
  if (!fs::is_directory(path)) return {.files = {path.string()}};
  Listing listing;
  for (std::vector<fs::path> folders = {path}; !folders.empty();) {
    const fs::directory_iterator entries(folders.back());
    folders.pop_back();
    for (const fs::directory_entry& entry : entries) {
      if (std::error_code ignored; entry.is_directory(ignored)) {
        const auto is_this = [&](const fs::path& other) {
          return fs::equivalent(entry.path(), other, ignored);
        };
        // A link could lead in a circle.
        const bool enters = is_recursive && !is_link(entry.path()) && !is_hidden(entry.path()) &&
                            std::ranges::none_of(skipped_folders, is_this);
        if (enters) folders.push_back(entry.path());
        listing.subfolders += enters ? 0 : 1;
      } else if (is_input(entry)) {
        listing.files.push_back(entry.path().string());
      } else {
        ++listing.other_files;
      }
    }
  }
  std::ranges::sort(listing.files);
  return listing;
}

}  // namespace dwell::cli
