#pragma once

#include "ops/op.h"

namespace dwell {

/// softmax(queries x keys + bias) x values in float32, where the softmax is along each row. Inputs:
/// queries [..., Q, D], keys [..., D, K], values [..., K, E], and an optional bias that broadcasts
/// to [..., Q, K]. The leading axes broadcast as in MatMul.
struct Attention final : Op {
  static constexpr int kQueries = 0;
  static constexpr int kKeys = 1;
  static constexpr int kValues = 2;
  static constexpr int kBias = 3;

  double work(const Node& node) const override;
  DWELL_OPERATOR(Attention);
};

}  // namespace dwell
