#pragma once

#include "ops/op.h"

namespace dwell {

/// Input 1 lists every axis's pad at the start, then every pad at the end. Negative pads crop.
struct Pad final : Op {
  enum class Mode : uint8_t { constant, edge, reflect, symmetric, wrap };

  Mode mode = Mode::constant;
  /// The stored value, so the zero point for a quantized zero.
  double fill = 0;

  /// Where any index reads an axis of `size`, or -1 for the fill.
  static int64_t source(Mode mode, int64_t index, int64_t size);

  bool is_sized_by(size_t input) const override { return input > 0; }
  DWELL_OPERATOR(Pad);
};

}  // namespace dwell
