#include "base/printable.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

namespace dwell {
namespace {

/// Control codes, marks that reorder or break a line, and numbers that are not characters.
bool is_unsafe(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x61c || code == 0x200e ||
         code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069) || (code >= 0xd800 && code <= 0xdfff) ||
         code > 0x10ffff;
}

/// The length of the safe UTF-8 character that starts `text`, or 0 if none does.
size_t safe_length(std::string_view text) {
  constexpr std::array<char32_t, 5> kSmallestOfLength = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<uint8_t>(text.front());
  const size_t length = std::countl_one(lead);
  if (length == 0) return is_unsafe(lead) ? 0 : 1;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  char32_t code = lead & (0x7fU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3fU);
  }
  return code < kSmallestOfLength[length] || is_unsafe(code) ? 0 : length;
}

}  // namespace

std::string printable(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string result;
  while (!text.empty()) {
    const size_t length = safe_length(text);
    const auto byte = static_cast<uint8_t>(text.front());
    if (length == 0) result += {'\\', 'x', kDigits[byte / 16], kDigits[byte % 16]};
    result += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

std::string printable_message(std::string_view message) {
  constexpr std::string_view kMargin = "  ";
  std::string result;
  for (size_t end = 0; (end = message.find('\n')) != std::string_view::npos;) {
    result += printable(message.substr(0, end)) + '\n';
    message.remove_prefix(end + 1);
    if (!message.starts_with(kMargin)) result += kMargin;
  }
  return result + printable(message);
}

std::string clipped(std::string_view text, size_t most) {
  constexpr std::string_view kMark = "...";
  if (text.size() <= most) return std::string(text);
  size_t end = most - kMark.size();
  while (end > 0 && (text[end] & 0xc0) == 0x80) --end;
  return std::string(text.substr(0, end)).append(kMark);
}

}  // namespace dwell
