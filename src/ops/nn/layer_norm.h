#pragma once

#include "ops/op.h"

namespace dwell {

/// Gives each row of a float32 tensor a mean of 0 and a variance of 1, where a row is all axes from
/// `axis` on. Optional inputs 1 and 2 then scale and shift it, and have the shape of a row.
/// Instance and group normalisation are this, on other rows.
struct LayerNorm final : Op {
  static constexpr int kScale = 1;
  static constexpr int kShift = 2;

  int64_t axis = -1;
  /// Is added to the variance, under the root.
  float epsilon = 1e-5F;
  /// Otherwise the mean is taken to be 0, which makes this RMS normalisation.
  bool centres = true;

  DWELL_OPERATOR(LayerNorm);
};

}  // namespace dwell
