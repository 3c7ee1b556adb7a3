#pragma once

#include <optional>

#include "ops/op.h"

namespace dwell {

/// The indices begin, begin + step, ... of one axis, `count` of them.
struct SliceRange {
  int64_t begin = 0;
  int64_t count = 0;
  int64_t step = 1;
};

/// Inputs: x, starts, ends, and optional axes and steps, which wrap and clamp as in Python. A
/// file's Split is one Slice per piece.
struct Slice final : Op {
  /// One range for each axis of x, if they are known. A whole free axis has a free count.
  static std::optional<std::vector<SliceRange>> ranges(const Node& node);

  bool is_sized_by(size_t input) const override { return input > 0; }
  DWELL_OPERATOR(Slice);
};

}  // namespace dwell
