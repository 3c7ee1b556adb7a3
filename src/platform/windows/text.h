// Windows speaks UTF-16, and Dwell UTF-8. What is not valid in either becomes U+FFFD.
#pragma once

#include <string>
#include <string_view>
#include <system_error>

namespace dwell {

std::wstring to_utf16(std::string_view utf8);
std::string to_utf8(std::wstring_view utf16);

/// Why this thread's latest call to Windows failed. `std::system_category` would say it in a code
/// page.
std::error_code last_windows_error();

}  // namespace dwell
