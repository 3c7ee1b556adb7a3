// Operators that learn only at run time what they are to compute.
#pragma once

#include <array>
#include <functional>
#include <memory>

#include "ops/op.h"

namespace dwell {

/// Runs an operator on input 0 whose axes, normally an attribute, arrive as input 1. No pass or
/// kernel knows it, so none can mistake the axes for fixed ones.
struct LateAxes final : Op {
  /// The operator for these axes. It keeps the type of its input.
  std::function<std::shared_ptr<const Op>(const Shape& axes)> make;
  /// What each of the axes adds to the rank.
  int growth = 0;

  bool is_sized_by(size_t input) const override { return input == 1; }
  DWELL_OPERATOR(LateAxes);
};

/// Interprets one of two graphs on its other inputs, as the one element of input 0 says.
struct Branch final : Op {
  /// For false, and for true. They take the same inputs, and give outputs of the same types.
  std::array<std::shared_ptr<const Graph>, 2> graphs;

  int output_count() const override { return static_cast<int>(graphs[0]->outputs().size()); }
  bool is_sized_by(size_t /*input*/) const override { return true; }
  DWELL_OPERATOR(Branch);
};

}  // namespace dwell
