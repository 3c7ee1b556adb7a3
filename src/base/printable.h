// A model's names are any bytes of any length.
#pragma once

#include <string>
#include <string_view>

namespace dwell {

/// Escapes, as \xNN, every byte that is not UTF-8 or that could steer a terminal.
std::string printable(std::string_view text);

/// Escapes all but the line breaks, and indents the lines after the first, so that a name cannot
/// pose as another message. Doing so again changes nothing.
std::string printable_message(std::string_view message);

/// At most `most` bytes, of which the last are "..." if there were more.
std::string clipped(std::string_view text, size_t most);

}  // namespace dwell
