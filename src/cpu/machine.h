// What the CPU's cost model knows of the machine. A plan depends on the architecture alone, so that
// it is the same on every core of a machine that mixes large and small ones.
#pragma once

#include <array>

#include <cstdint>
#include "plan/cost_terms.h"

namespace dwell::cpu {

/// Prices are in cycles, and count only the time that arithmetic cannot hide.
struct Machine {
  double gigahertz;
  /// The part of each cache that one thread's tensors can count on.
  double l1_bytes;
  double l2_bytes;
  double l3_bytes;
  /// One cycle of a kernel's own estimate.
  double arithmetic;
  /// Writing a byte of an activation that far away, and reading it back.
  double l2_byte;
  double l3_byte;
  double memory_byte;
  /// Weights are only read, in order, so they arrive faster than activations do.
  double l2_weight_byte;
  double l3_weight_byte;
  /// What a byte adds that a team stores or reads, as other cores hold its line.
  double shared_byte;
  double stage_call;
  /// Handing a step to the team, and waiting for it.
  double barrier;
  /// What each member of the team adds to that.
  double barrier_member;

  constexpr double barrier_for(int64_t members) const {
    return members > 1 ? barrier + (barrier_member * static_cast<double>(members)) : 0;
  }
};

#ifdef __aarch64__
// Not fitted. Four Cortex-A53 or A72 cores share up to 1 MiB, and four A76 cores have 512 KiB each
// and share 2 MiB. Their paths to these caches are a quarter as wide as Zen 4's, or half.
inline constexpr Machine kMachine = {
    .gigahertz = 2,
    .l1_bytes = 24 << 10,
    .l2_bytes = 256 << 10,
    .l3_bytes = 1 << 20,
    .arithmetic = 1,
    .l2_byte = 0.1,
    .l3_byte = 0.32,
    .memory_byte = 0.8,
    .l2_weight_byte = 0.024,
    .l3_weight_byte = 0.12,
    .shared_byte = 0.1,
    .stage_call = 500,
    .barrier = 1500,
    .barrier_member = 500,
};
#else
// Fitted on Zen 4. The prices of a team were chosen on Zen 5 and on 16 cores of a Xeon.
inline constexpr Machine kMachine = {
    .gigahertz = 3,
    .l1_bytes = 24 << 10,
    .l2_bytes = 512 << 10,
    .l3_bytes = 4 << 20,
    .arithmetic = 1,
    .l2_byte = 0.025,
    .l3_byte = 0.08,
    .memory_byte = 0.2,
    .l2_weight_byte = 0.006,
    .l3_weight_byte = 0.03,
    .shared_byte = 0.1,
    .stage_call = 500,
    .barrier = 1500,
    .barrier_member = 500,
};
#endif

inline constexpr auto kCostTerms = std::to_array<CostTerm<Machine>>({
    {"arithmetic", &Machine::arithmetic},
    {"l2_byte", &Machine::l2_byte},
    {"l3_byte", &Machine::l3_byte},
    {"memory_byte", &Machine::memory_byte},
    {"l2_weight_byte", &Machine::l2_weight_byte},
    {"l3_weight_byte", &Machine::l3_weight_byte},
    {"shared_byte", &Machine::shared_byte},
    {"stage_call", &Machine::stage_call},
    {"barrier", &Machine::barrier},
    {"barrier_member", &Machine::barrier_member},
});

}  // namespace dwell::cpu
