#pragma once

#include <filesystem>
#include <string_view>
#include <system_error>

namespace dwell {

/// The reverse of `path::string`. Every name that was text must come through here, as on Windows a
/// path's own constructor reads it in a code page.
std::filesystem::path utf8_path(std::string_view name);

/// As `std::filesystem::canonical`, which with MinGW knows neither links nor network shares.
std::filesystem::path real_path(const std::filesystem::path& path, std::error_code& error);
/// The real path of the folder in which `path` is a name.
inline std::filesystem::path folder_of(const std::filesystem::path& path, std::error_code& error) {
  return real_path(path.has_parent_path() ? path.parent_path() : ".", error);
}

/// Where this user's programs keep their caches. Empty if there is no such place.
std::filesystem::path cache_folder();

/// Writes the whole file or leaves the old one as it was. It replaces a link of that name, which
/// could lead elsewhere.
std::error_code replace_file(const std::filesystem::path& path, std::string_view contents);

/// Sets the file's times to now, if it can.
void touch_file(const std::filesystem::path& path);

}  // namespace dwell
