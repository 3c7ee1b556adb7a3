// A model's names are any bytes of any length.
#pragma once

#include <string>
#include <string_view>

namespace dwell {

/// Escapes, as \xNN, every byte that is not UTF-8 or that could steer a terminal.
std::string printable(std::string_view text);

/// At most `most` bytes, of which the last are "..." if there were more.
std::string clipped(std::string_view text, size_t most);

}  // namespace dwell
