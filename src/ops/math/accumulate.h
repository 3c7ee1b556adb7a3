// Operators whose elements each follow from the one before.
#pragma once

#include "ops/op.h"

namespace dwell {

/// start, start + step and so on, short of a limit. Inputs: start, limit and step, each one number
/// of one type.
struct Range final : Op {
  bool is_sized_by(size_t /*input*/) const override { return true; }
  DWELL_OPERATOR(Range);
};

/// Running sums or products along an axis.
struct Accumulate final : Op {
  int64_t axis = 0;
  bool multiplies = false;
  /// Leaves each element out of its own result.
  bool exclusive = false;
  bool backward = false;

  DWELL_OPERATOR(Accumulate);
};

}  // namespace dwell
