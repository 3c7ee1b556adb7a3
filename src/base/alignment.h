#pragma once

#include <cstdint>

namespace dwell {

inline constexpr int64_t kCacheLine = 64;
inline constexpr int64_t kHugePage = 2 << 20;

}  // namespace dwell
