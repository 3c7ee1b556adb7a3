// a * b + c with one rounding, for targets that lack the instruction.
//
// The product of two floats is exact in a double. Rounding the sum to a double and then to a float
// goes wrong only if the first rounding lands just halfway between two floats.
#pragma once

#include <cstdint>

#include "cpu/simd/portable.h"

namespace dwell::cpu {
inline namespace DWELL_TARGET {

using Doubles = double __attribute__((vector_size(32)));

/// Half of a float's last place, in the bits of a double.
inline constexpr uint32_t kHalfway = 1U << 28;

/// Rounds the sum to the odd one of its two neighbours, which is never halfway.
DWELL_INLINE float fma_by_rounding_to_odd(float a, float b, float c) {
  const double product = double{a} * b;
  const double sum = product + c;
  // Knuth's two-sum. The error is NaN unless all are finite.
  const double addend = sum - product;
  const double error = (product - (sum - addend)) + (c - addend);
  auto bits = __builtin_bit_cast(int64_t, sum);
  if (bits % 2 == 0 && (error < 0 || error > 0)) bits += (error < 0) == (sum < 0) ? 1 : -1;
  return static_cast<float>(__builtin_bit_cast(double, bits));
}

[[gnu::noinline, gnu::cold]] inline Portable::F fma_of_each_lane(Portable::F a, Portable::F b,
                                                                 Portable::F c) {
  for (int lane = 0; lane < Portable::kLanes; ++lane)
    c[lane] = fma_by_rounding_to_odd(a[lane], b[lane], c[lane]);
  return c;
}

DWELL_INLINE Portable::F emulated_fma(Portable::F a, Portable::F b, Portable::F c) {
  using Words = uint32_t __attribute__((vector_size(16)));
  using Halves = uint64_t __attribute__((vector_size(16)));
  constexpr uint32_t kLeastNormal = 1U << 23;

  const Doubles sums = __builtin_convertvector(a, Doubles) * __builtin_convertvector(b, Doubles) +
                       __builtin_convertvector(c, Doubles);
  const auto rounded = __builtin_convertvector(sums, Portable::F);
  const Words low_words = __builtin_shufflevector(
      reinterpret_cast<Words>(__builtin_shufflevector(sums, sums, 0, 1)),
      reinterpret_cast<Words>(__builtin_shufflevector(sums, sums, 2, 3)), 0, 2, 4, 6);
  // Between subnormals, halfway lies at other bits.
  const Words magnitudes = reinterpret_cast<Words>(rounded) & INT32_MAX;
  const auto in_doubt = reinterpret_cast<Halves>(((low_words & (2 * kHalfway - 1)) == kHalfway) |
                                                 (magnitudes - 1 < kLeastNormal));
  return (in_doubt[0] | in_doubt[1]) == 0 ? rounded : fma_of_each_lane(a, b, c);
}

/// Horner's rule with the bits of `emulated_fma`, at half the cost, where no step leaves the range
/// of normal floats. The coefficients start with the constant term.
template <int kCount>
DWELL_INLINE Portable::F emulated_polynomial(Portable::F x, const float (&coefficients)[kCount]) {
  using Pair = double __attribute__((vector_size(16)));
  using Halves = uint64_t __attribute__((vector_size(16)));

  const Doubles wide = __builtin_convertvector(x, Doubles);
  Portable::I in_doubt = {};
  const auto evaluate = [&](Pair at) DWELL_LAMBDA {
    Pair value = coefficients[kCount - 1] - Pair{};
#pragma GCC unroll 8
    for (int index = kCount - 2; index >= 0; --index) {
      // Rounds to a float where it lies. That cuts off nothing only if it was halfway.
      const Halves raised = reinterpret_cast<Halves>(value * at + coefficients[index]) + kHalfway;
      const Halves rounded = raised & -uint64_t{2 * kHalfway};
      in_doubt |= reinterpret_cast<Portable::I>(raised) == reinterpret_cast<Portable::I>(rounded);
      value = reinterpret_cast<Pair>(rounded);
    }
    return value;
  };
  const Pair low = evaluate(__builtin_shufflevector(wide, wide, 0, 1));
  const Pair high = evaluate(__builtin_shufflevector(wide, wide, 2, 3));
  if ((in_doubt[0] | in_doubt[2]) == 0) [[likely]] {
    return __builtin_convertvector(__builtin_shufflevector(low, high, 0, 1, 2, 3), Portable::F);
  }
  Portable::F value = coefficients[kCount - 1] - Portable::F{};
  for (int index = kCount - 2; index >= 0; --index) {
    value = fma_of_each_lane(value, x, coefficients[index] - Portable::F{});
  }
  return value;
}

}  // namespace DWELL_TARGET
}  // namespace dwell::cpu
