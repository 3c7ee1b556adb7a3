#pragma once

#include "ops/op.h"

namespace dwell {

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
