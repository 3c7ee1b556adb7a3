#pragma once

#include "ops/op.h"

namespace dwell {

/// In float32, or without `logarithm` from uint8 to uint8. There each element takes its weight from
/// `weights`, the weights are summed exactly, and each is requantized by 1 / (sum * output scale),
/// in float32.
struct Softmax final : Op {
  int64_t axis = -1;
  bool logarithm = false;

  /// Entry d is exp(-d * input scale) * 2^30, for an element that lies d steps below the largest.
  static std::vector<int32_t> weights(const Node& node);

  DWELL_OPERATOR(Softmax);
};

}  // namespace dwell
