#pragma once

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

}  // namespace dwell
