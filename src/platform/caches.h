// The caches that the cost model plans for. A plan depends on the architecture alone, so that it
// is the same on every core of a machine that mixes large and small ones.
#pragma once

#include <cstdint>

namespace dwell {

struct Caches {
  /// The part of each level that one thread's tensors can count on.
  int64_t l1_bytes;
  int64_t l2_bytes;
  int64_t l3_bytes;
  /// The time to move a byte, where Zen 4 takes 1.
  double slowness;
};

#ifdef __aarch64__
// Not fitted. Four Cortex-A53 or A72 cores share up to 1 MiB, and four A76 cores have 512 KiB each
// and share 2 MiB. Their paths to these caches are a quarter as wide as Zen 4's, or half.
inline constexpr Caches kCaches = {24 << 10, 256 << 10, 1 << 20, 4};
#else
inline constexpr Caches kCaches = {24 << 10, 512 << 10, 4 << 20, 1};
#endif

}  // namespace dwell
