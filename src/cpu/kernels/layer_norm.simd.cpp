// Rows go in groups, and each row has a lane in the group's statistics. So a short row does not
// wait for its own sum, division and root.
#include "cpu/kernels/layer_norm.h"
#include "cpu/simd/lanes.h"
#include "cpu/simd/sum.h"

namespace dwell::cpu {
namespace {

using F = V::F;

/// The sums of a row's deviations from some centre, and of their squares, lane by lane.
template <class Vector>
struct Moments {
  Vector first;
  Vector second;
};

DWELL_INLINE Moments<F> moments_of(const float* row, int64_t length, float centre) {
  constexpr int64_t kStretch = 64 * V::kLanes;
  const auto stretch = [&](int64_t first) DWELL_LAMBDA {
    Moments<F> sums = {};
    along_run(length - first < kStretch ? length - first : kStretch,
              [&](int64_t at, auto lanes) DWELL_LAMBDA {
                const F x = only_first(load_floats(row + first + at, lanes) - centre, 0.F, lanes);
                sums.first += x;
                sums.second = V::fma(x, x, sums.second);
              });
    return sums;
  };
  if (length <= kStretch) return stretch(0);
  LongSum deviations;
  LongSum squares;
  for (int64_t first = 0; first < length; first += kStretch) {
    const Moments<F> sums = stretch(first);
    deviations.add(sums.first);
    squares.add(sums.second);
  }
  return {deviations.total(), squares.total()};
}

DWELL_INLINE Moments<F> reproducible_moments_of(const float* row, int64_t length, float centre) {
  ReproducibleSumAlong deviations;
  ReproducibleSumAlong squares;
  along_run(length, [&](int64_t at, auto lanes) DWELL_LAMBDA {
    const F x = only_first(load_floats(row + at, lanes) - centre, 0.F, lanes);
    deviations.add(x);
    squares.add(x * x);
  });
  return {deviations.total(), squares.total()};
}

DWELL_INLINE V::I load_integers(const uint8_t* from, Whole /*lanes*/) { return V::widen(from); }
DWELL_INLINE V::I load_integers(const uint8_t* from, int lanes) { return V::widen(from, lanes); }

DWELL_INLINE Moments<V::I> moments_of(const uint8_t* row, int64_t length) {
  Moments<V::I> sums = {};
  along_run(length, [&](int64_t at, auto lanes) DWELL_LAMBDA {
    const V::I x = load_integers(row + at, lanes);
    sums.first += x;
    sums.second += x * x;
  });
  return sums;
}

/// The totals of `moments(row)`, with a lane for each row.
template <class Vector, class Function>
DWELL_INLINE Moments<Vector> total_moments(int count, Function moments) {
  Vector firsts[V::kLanes];
  Vector seconds[V::kLanes];
  for (int row = 0; row < V::kLanes; ++row) {
    const Moments<Vector> sums = row < count ? moments(row) : Moments<Vector>{};
    firsts[row] = sums.first;
    seconds[row] = sums.second;
  }
  return {total_each(firsts), total_each(seconds)};
}

DWELL_INLINE F roots_of(F x) {
  unroll<V::kLanes>([&](int lane) DWELL_LAMBDA { x[lane] = __builtin_sqrtf(x[lane]); });
  return x;
}

/// Calls `write(row, at, lanes, scale, shift)` for each vector of each row.
template <class Write>
DWELL_INLINE void for_each_vector(const NormRows& rows, int count, Write write) {
  along_run(rows.length, [&](int64_t at, auto lanes) DWELL_LAMBDA {
    const F scale = rows.scale != nullptr ? load_floats(rows.scale + at, lanes) : V::splat(1.F);
    const F shift = rows.shift != nullptr ? load_floats(rows.shift + at, lanes) : F{};
    for (int row = 0; row < count; ++row) write(row, at, lanes, scale, shift);
  });
}

template <bool kReproducible>
DWELL_INLINE void normalize_floats(const NormRows& rows, int count) {
  const auto input = [&](int row) DWELL_LAMBDA {
    return reinterpret_cast<const float*>(rows.input + (row * rows.input_pitch));
  };
  const auto moments = [&](int row, float centre) DWELL_LAMBDA {
    return kReproducible ? reproducible_moments_of(input(row), rows.length, centre)
                         : moments_of(input(row), rows.length, centre);
  };
  const auto length = static_cast<float>(rows.length);
  F means = {};
  if (rows.centres) {
    means = total_moments<F>(count, [&](int row) DWELL_LAMBDA { return moments(row, 0); }).first /
            length;
  }
  const Moments<F> totals =
      total_moments<F>(count, [&](int row) DWELL_LAMBDA { return moments(row, means[row]); });
  // What rounding took from a mean, which counts if the row lies far from 0.
  const F remainders = rows.centres ? totals.first / length : F{};
  const F variances = V::at_least(totals.second / length - remainders * remainders, F{});
  const F factors = 1.F / roots_of(variances + rows.epsilon);
  for_each_vector(rows, count, [&](int row, int64_t at, auto lanes, F scale, F shift) DWELL_LAMBDA {
    const F centred = load_floats(input(row) + at, lanes) - means[row] - remainders[row];
    store_floats(reinterpret_cast<float*>(rows.output + (row * rows.output_pitch)) + at,
                 V::fma<kReproducible>(centred * factors[row], scale, shift), lanes);
  });
}

/// Gives the bits of the operator's own loops.
DWELL_INLINE void normalize_bytes(const NormRows& rows, int count) {
  const auto input = [&](int row) DWELL_LAMBDA {
    return reinterpret_cast<const uint8_t*>(rows.input + (row * rows.input_pitch));
  };
  const auto length = static_cast<int32_t>(rows.length);
  const auto mean_of = [&](V::I sum)
                           DWELL_LAMBDA { return V::to_float(sum) / static_cast<float>(length); };
  const Moments<V::I> totals = total_moments<V::I>(
      count, [&](int row) DWELL_LAMBDA { return moments_of(input(row), length); });
  const V::I centres =
      rows.centres ? V::round(mean_of(totals.first)) : V::splat(rows.from.zero_point);
  const V::I deviations = totals.first - centres * length;
  const V::I squares = totals.second - centres * (totals.first + deviations);
  const F remainders = rows.centres ? mean_of(deviations) : F{};
  const F variances = V::at_least(mean_of(squares) - remainders * remainders, F{});
  const float step = rows.from.factor;
  const F factors = step / roots_of(variances * step * step + rows.epsilon);
  for_each_vector(rows, count, [&](int row, int64_t at, auto lanes, F scale, F shift) DWELL_LAMBDA {
    const F centred =
        V::to_float(load_integers(input(row) + at, lanes) - centres[row]) - remainders[row];
    const F real = centred * factors[row] * scale + shift;
    store_floats(reinterpret_cast<uint8_t*>(rows.output + (row * rows.output_pitch)) + at,
                 V::min(V::splat(256.F), real * rows.to.factor), lanes, rows.to.zero_point);
  });
}

void normalize_rows(const NormRows& given) {
  // A group stays in L1 from one pass to the next.
  constexpr int64_t kGroupElements = 4096;
  NormRows rows = given;
  const int64_t fitting = (kGroupElements + rows.length - 1) / rows.length;
  const int64_t group = fitting < V::kLanes ? fitting : V::kLanes;
  for (int64_t left = rows.count; left > 0; left -= group) {
    const auto count = static_cast<int>(left < group ? left : group);
    if (rows.from.is_bytes) {
      normalize_bytes(rows, count);
    } else {
      rows.reproducible ? normalize_floats<true>(rows, count)
                        : normalize_floats<false>(rows, count);
    }
    rows.input += group * rows.input_pitch;
    rows.output += group * rows.output_pitch;
  }
}

}  // namespace

template <>
NormRoutine norm_routine<kTarget>() {
  return normalize_rows;
}

}  // namespace dwell::cpu
