#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

namespace dwell {

/// The text of a file under /proc or /sys, or nothing if it cannot be read. A stream would also
/// give nothing if memory ran out, and a limit would go unseen.
std::string read_system_file(const std::string& path);

/// Writes the whole file or leaves the old one as it was. It replaces a link of that name, which
/// could lead elsewhere.
std::error_code replace_file(const std::filesystem::path& path, std::string_view contents);

/// Sets the file's times to now, if it can.
void touch_file(const std::filesystem::path& path);

}  // namespace dwell
