#pragma once

#include "ops/op.h"

namespace dwell {

/// NumPy's matmul in float32, int32 or int64. Integers wrap. A pass turns one with constant float
/// weights into a 1x1 convolution.
struct MatMul final : Op {
  double work(const Node& node) const override;
  DWELL_OPERATOR(MatMul);
};

}  // namespace dwell
