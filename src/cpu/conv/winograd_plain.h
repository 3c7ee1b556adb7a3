// The transforms mix all of a tile's inputs, so one NaN or infinity among them would reach outputs
// whose windows do not hold it, and an infinity would cancel itself into NaN.
#pragma once

#include <cmath>

#include "cpu/conv/filter.h"
#include "cpu/conv/winograd.h"

namespace dwell::cpu::winograd {

/// Whether all of a tile's inputs were finite. Each of them reaches one of the four corner
/// products, in every output channel.
inline bool are_finite(Products products) {
  const auto at = [&](int product) { return products.data[product * products.pitch]; };
  return std::isfinite(at(0) + at(kInputs - 1) + at(kProducts - kInputs) + at(kProducts - 1));
}

/// Computes a tile without the transforms. `window` has room for nine pixels of the input, and
/// `sums` for one of the output, padded to whole vectors.
void sum_plainly(const InputTile& input, const Filter& filter, int64_t first_channel,
                 const OutputTile& output, const Routines& routines, float* window, float* sums);

}  // namespace dwell::cpu::winograd
