#include "cpu/kernels/layer_norm.h"
#include "cpu/simd/lanes.h"
#include "cpu/simd/sum.h"

namespace dwell::cpu {
namespace {

using F = V::F;

/// The means of a row's deviations from some centre, and of their squares, in every lane.
struct Moments {
  F first;
  F second;
};

DWELL_INLINE F mean_of(const LongSum& sum, int64_t length) {
  F total = sum.total();
  fold_lanes(total, [](F a, F b) DWELL_LAMBDA { return a + b; });
  return total / static_cast<float>(length);
}

DWELL_INLINE Moments moments_of(const float* row, int64_t length, F centre) {
  constexpr int64_t kStretch = 64 * V::kLanes;
  LongSum deviations;
  LongSum squares;
  for (int64_t first = 0; first < length; first += kStretch) {
    Moments sums = {};
    along_run(length - first < kStretch ? length - first : kStretch,
              [&](int64_t at, auto lanes) DWELL_LAMBDA {
                const F x = only_first(load_floats(row + first + at, lanes) - centre, 0.F, lanes);
                sums.first += x;
                sums.second = V::fma(x, x, sums.second);
              });
    deviations.add(sums.first);
    squares.add(sums.second);
  }
  return {mean_of(deviations, length), mean_of(squares, length)};
}

/// Each pass over a row waits for the one before it, so several rows take each pass in turn.
template <int kRows>
DWELL_INLINE void normalize(const NormRows& rows, int64_t first) {
  const int64_t length = rows.length;
  const auto input = [&](int row) DWELL_LAMBDA { return rows.input + ((first + row) * length); };
  F means[kRows] = {};
  // What rounding took from a mean, which counts if the row lies far from 0.
  F remainders[kRows] = {};
  F factors[kRows];
  for (int row = 0; row < kRows && rows.centres; ++row) {
    means[row] = moments_of(input(row), length, F{}).first;
  }
  for (int row = 0; row < kRows; ++row) {
    const Moments moments = moments_of(input(row), length, means[row]);
    if (rows.centres) remainders[row] = moments.first;
    const F variance = V::at_least(moments.second - remainders[row] * remainders[row], F{});
    factors[row] = V::splat(1 / __builtin_sqrtf(variance[0] + rows.epsilon));
  }
  along_run(length, [&](int64_t at, auto lanes) DWELL_LAMBDA {
    const F scale = rows.scale != nullptr ? load_floats(rows.scale + at, lanes) : V::splat(1.F);
    const F shift = rows.shift != nullptr ? load_floats(rows.shift + at, lanes) : F{};
    F results[kRows];
    unroll<kRows>([&](int row) DWELL_LAMBDA {
      const F centred = load_floats(input(row) + at, lanes) - means[row] - remainders[row];
      results[row] = V::fma(centred * factors[row], scale, shift);
    });
    unroll<kRows>([&](int row) DWELL_LAMBDA {
      store_floats(rows.output + ((first + row) * length) + at, results[row], lanes);
    });
  });
}

void normalize_rows(const NormRows& given) {
  constexpr int kTogether = 4;
  const NormRows rows = given;
  int64_t row = 0;
  for (; row + kTogether <= rows.count; row += kTogether) normalize<kTogether>(rows, row);
  for (; row < rows.count; ++row) normalize<1>(rows, row);
}

}  // namespace

template <>
NormRoutine norm_routine<kTarget>() {
  return normalize_rows;
}

}  // namespace dwell::cpu
