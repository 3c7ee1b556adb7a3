// Converting one number as the Cast operator does.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace dwell {

inline constexpr uint32_t kHalfSign = 0x8000;
inline constexpr uint32_t kHalfInfinity = 0x7c00;
inline constexpr uint32_t kHalfNan = 0x7e00;

/// These two have no branches, so that loops over them vectorize.
inline float from_half(uint16_t bits) {
  constexpr int32_t kSmallestNormal = 0x0400;
  constexpr int32_t kBiasDifference = (127 - 15) << 23;
  const auto magnitude = static_cast<int32_t>(bits & ~kHalfSign);
  const int32_t is_special = magnitude >= int32_t{kHalfInfinity} ? -1 : 0;
  const int32_t is_subnormal = magnitude < kSmallestNormal ? -1 : 0;
  const int32_t normal = (magnitude << 13) + kBiasDifference + (is_special & kBiasDifference);
  const auto subnormal = std::bit_cast<int32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return std::bit_cast<float>((is_subnormal & subnormal) | (~is_subnormal & normal) |
                              (bits & kHalfSign) << 16);
}

inline uint16_t to_half(float value) {
  constexpr int32_t kExponentField = 0x7f800000;
  const auto bits = std::bit_cast<int32_t>(value);
  const int32_t magnitude = bits & INT32_MAX;
  const int32_t finite = std::min(magnitude, std::bit_cast<int32_t>(0x1p16F));
  const int32_t power = std::max(finite & kExponentField, std::bit_cast<int32_t>(0x1p-14F));
  // Beside a number 2^13 times as large, rounding leaves just float16's bits, as the lowest ones.
  const int32_t large = power + (13 << 23);
  const int32_t significand =
      std::bit_cast<int32_t>(std::bit_cast<float>(finite) + std::bit_cast<float>(large)) - large;
  // The significand's leading 1, and any carry from rounding, add to the exponent's field.
  const int32_t half = ((power - std::bit_cast<int32_t>(0x1p-14F)) >> 13) + significand;
  const int32_t is_nan = magnitude > kExponentField ? -1 : 0;
  return static_cast<uint16_t>((is_nan & kHalfNan) |
                               (~is_nan & (half | ((bits >> 16) & kHalfSign))));
}

/// A float beyond an integer type's range saturates, and NaN gives 0.
template <class To, class From>
To convert(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::lowest())) return Limits::lowest();
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
  }
  return static_cast<To>(value);
}

}  // namespace dwell
