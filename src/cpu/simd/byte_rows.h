// The ways to add up rows of bytes times weights, channel by channel, as a depthwise tile does.
//
// Each turns `kRows` vectors of bytes into four of `lanes` with `spread`. `add` multiplies one of
// them by its share of `kTapVectors` of weights. `SignedRows` takes weights as `dot` does.
// depthwise.h says how they are packed.
#pragma once

#include "cpu/simd/vector.h"

namespace dwell::cpu {
inline namespace DWELL_TARGET {

/// Turns `kDotDepth` rows of bytes into four vectors whose lanes each hold one channel's rows. The
/// channels come out in the order that `narrow_in_groups` undoes, so no byte crosses 128 bits.
DWELL_INLINE void zip_rows(const V::I (&rows)[V::kDotDepth], V::I (&lanes)[4]) {
  constexpr int kHalf = V::kDotDepth / 2;
  const V::I even_low = V::zip_low_bytes(rows[0], rows[kHalf]);
  const V::I even_high = V::zip_high_bytes(rows[0], rows[kHalf]);
  // With two rows, zeros in place of the odd ones widen each byte.
  const V::I odd_low = kHalf == 2 ? V::zip_low_bytes(rows[1], rows[V::kDotDepth - 1]) : V::I{};
  const V::I odd_high = kHalf == 2 ? V::zip_high_bytes(rows[1], rows[V::kDotDepth - 1]) : V::I{};
  lanes[0] = V::zip_low_bytes(even_low, odd_low);
  lanes[1] = V::zip_high_bytes(even_low, odd_low);
  lanes[2] = V::zip_low_bytes(even_high, odd_high);
  lanes[3] = V::zip_high_bytes(even_high, odd_high);
}

#if defined(__aarch64__) && !defined(__ARM_FEATURE_DOTPROD)

/// A widening multiply takes one row, so a window of three wastes none.
struct SignedRows {
  static constexpr int kRows = 1;
  static constexpr int kTapVectors = 2;

  DWELL_INLINE static void spread(const V::I (&rows)[kRows], V::I (&lanes)[4]) {
    lanes[0] = lanes[1] = V::zip_low_bytes(rows[0], V::I{});
    lanes[2] = lanes[3] = V::zip_high_bytes(rows[0], V::I{});
  }
  template <int kVector>
  DWELL_INLINE static V::I add(V::I sum, V::I lanes, const std::byte* tap) {
    const V::I weights = V::load_bytes(tap + (kVector / 2 * V::kBytes));
    return V::multiply_halves<kVector % 2 != 0>(sum, lanes, weights);
  }
};

#else

struct SignedRows {
  static constexpr int kRows = V::kDotDepth;
  static constexpr int kTapVectors = 4;

  DWELL_INLINE static void spread(V::I (&rows)[kRows], V::I (&lanes)[4]) {
    unroll<kRows>([&](auto row) DWELL_LAMBDA { rows[row] = V::dot_input(rows[row]); });
    zip_rows(rows, lanes);
  }
  template <int kVector>
  DWELL_INLINE static V::I add(V::I sum, V::I lanes, const std::byte* tap) {
    return V::dot(sum, lanes, V::load_bytes(tap + (kVector * V::kBytes)));
  }
};

#endif

#ifdef __ARM_FEATURE_DOTPROD

/// For weights from -255 to 255. A negative one multiplies 255 - x by its magnitude, and 255 - x
/// is x with its bits flipped. So a tap is still one dot product.
struct MagnitudeRows {
  static constexpr int kRows = 4;
  static constexpr int kTapVectors = 8;

  DWELL_INLINE static void spread(const V::I (&rows)[kRows], V::I (&lanes)[4]) {
    zip_rows(rows, lanes);
  }
  template <int kVector>
  DWELL_INLINE static V::I add(V::I sum, V::I lanes, const std::byte* tap) {
    const V::I signs = V::load_bytes(tap + ((4 + kVector) * V::kBytes));
    return V::unsigned_dot(sum, lanes ^ signs, V::load_bytes(tap + (kVector * V::kBytes)));
  }
};

#else

/// Only a target with an unsigned dot product has them.
using MagnitudeRows = void;

#endif

}  // namespace DWELL_TARGET
}  // namespace dwell::cpu
