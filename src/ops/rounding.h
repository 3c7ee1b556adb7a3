// The one rounding rule for 8 bits: scale in float32, round half to even, add the zero point,
// clamp. Every kernel must give these bits. And the lengths at which sums stop being right.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

namespace dwell {

/// More could overflow an int32.
inline constexpr int64_t kMostBytesInASum = INT32_MAX / 255;
/// One running sum of more floats can be off by 1e-4, so kernels take longer ones in stretches.
inline constexpr int64_t kLongestPlainSum = 2048;

/// Stores a value that is already in units of the output's scale. NaN gives the lowest value.
template <class Stored = uint8_t>
Stored quantize(float scaled, int32_t zero_point) {
  constexpr auto kLowest = static_cast<double>(std::numeric_limits<Stored>::lowest());
  constexpr auto kHighest = static_cast<double>(std::numeric_limits<Stored>::max());
  const double stored = static_cast<double>(std::rint(scaled)) + zero_point;
  return static_cast<Stored>(stored > kLowest ? std::min(stored, kHighest) : kLowest);
}

inline uint8_t requantize(int64_t sum, float scale, int32_t zero_point) {
  return quantize(static_cast<float>(sum) * scale, zero_point);
}

}  // namespace dwell
