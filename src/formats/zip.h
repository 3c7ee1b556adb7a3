#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

namespace dwell {

/// The names and contents of the files in the zip archive that ends `bytes`, if one does. A small
/// archive can unpack to any size, so more than `most_bytes` in all are refused.
std::map<std::string, std::string> unzip(std::span<const uint8_t> bytes, int32_t most_bytes);

}  // namespace dwell
