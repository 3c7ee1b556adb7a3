// Work across the lanes of one vector.
#pragma once

#include <bit>

#include "cpu/simd/runs.h"

namespace dwell::cpu {
inline namespace DWELL_TARGET {

DWELL_INLINE V::I lane_indices() {
  constexpr int32_t kIndices[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return V::load_bytes(kIndices);
}

/// Keeps the lanes that a step of `along_run` covers, and puts `other` in the rest.
template <class Vector, class T>
DWELL_INLINE Vector only_first(Vector x, T /*other*/, Whole /*lanes*/) {
  return x;
}
template <class Vector, class T>
DWELL_INLINE Vector only_first(Vector x, T other, int lanes) {
  return lane_indices() < lanes ? x : V::splat(other);
}

/// Joins all lanes with `fold`, which takes two vectors, and leaves the result in each.
template <int kDistance = V::kLanes / 2, class Vector, class Fold>
DWELL_INLINE void fold_lanes(Vector& x, Fold fold) {
  [&]<int... kLane>(std::integer_sequence<int, kLane...>) DWELL_LAMBDA {
    x = fold(x, __builtin_shufflevector(x, x, (kLane ^ kDistance)...));
  }
  (std::make_integer_sequence<int, V::kLanes>{});
  if constexpr (kDistance > 1) fold_lanes<kDistance / 2>(x, fold);
}

/// The total of each vector's lanes, in a lane of its own. It adds in the order of `fold_lanes`.
template <class Vector>
DWELL_INLINE Vector total_each(Vector (&vectors)[V::kLanes]) {
  // The vectors are a queue. The first two, with each run of one total's lanes folded in half, join
  // its end.
  unroll<V::kLanes - 1>([&](auto index) DWELL_LAMBDA {
    const Vector a = vectors[2 * index % V::kLanes];
    const Vector b = vectors[((2 * index) + 1) % V::kLanes];
    [&]<int... kLane>(std::integer_sequence<int, kLane...>) DWELL_LAMBDA {
      constexpr int kHalf = std::bit_ceil<unsigned>(V::kLanes - decltype(index)::value) / 2;
      vectors[index] = __builtin_shufflevector(a, b, ((kLane / kHalf * kHalf) + kLane)...) +
                       __builtin_shufflevector(a, b, ((kLane / kHalf * kHalf) + kLane + kHalf)...);
    }
    (std::make_integer_sequence<int, V::kLanes>{});
  });
  return vectors[V::kLanes - 2];
}

}  // namespace DWELL_TARGET
}  // namespace dwell::cpu
