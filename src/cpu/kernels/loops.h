// Nested loops that walk several tensors of one shape together, outermost first.
#pragma once

#include <span>
#include <vector>

#include "cpu/rows.h"

namespace dwell::cpu {

struct AxisLoop {
  int64_t size = 1;
  /// For each tensor, in bytes.
  Shape pitches;
};

/// Drops the loops of size 1, and joins neighbours that every tensor walks evenly.
std::vector<AxisLoop> merged(const std::vector<AxisLoop>& loops);

/// Removes the innermost loop and returns it, or else a loop of size 1.
AxisLoop take_innermost(std::vector<AxisLoop>& loops, size_t tensors);

int64_t iterations(std::span<const AxisLoop> loops);

/// How far into a tensor the loops are at one of their iterations.
int64_t offset_at(std::span<const AxisLoop> loops, int64_t iteration, size_t tensor);

/// One of `parts` nearly equal pieces of `size`, which start at multiples of `step`.
Interval piece_of(int64_t size, int64_t part, int64_t parts, int64_t step = 1);

}  // namespace dwell::cpu
