#pragma once

#include <array>

#include "plan/cost_terms.h"

namespace dwell::gpu {

/// Cycles for a launch, and for each thing that `Work` counts.
struct Prices {
  double gigahertz;
  double launch;
  double instruction;
  /// What an instruction adds where its warp runs alone, and waits for the one before.
  double dependent_instruction;
  double transfer;
  double matrix_instruction;
  double cache_byte;
  double memory_byte;
  double wait;
  double barrier;
};

// They suit the H100 and the H200.
inline constexpr Prices kPrices = {
    .gigahertz = 1.755,
    .launch = 3000,
    .instruction = 0.26,
    .dependent_instruction = 2.5,
    .transfer = 1,
    .matrix_instruction = 0.9,
    .cache_byte = 0.03,
    .memory_byte = 0.08,
    .wait = 500,
    .barrier = 60,
};

inline constexpr auto kCostTerms = std::to_array<CostTerm<Prices>>({
    {"launch", &Prices::launch},
    {"instruction", &Prices::instruction},
    {"dependent_instruction", &Prices::dependent_instruction},
    {"transfer", &Prices::transfer},
    {"matrix_instruction", &Prices::matrix_instruction},
    {"cache_byte", &Prices::cache_byte},
    {"memory_byte", &Prices::memory_byte},
    {"wait", &Prices::wait},
    {"barrier", &Prices::barrier},
});

}  // namespace dwell::gpu
