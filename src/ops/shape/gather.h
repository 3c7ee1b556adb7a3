// Operators that pick, join or surround elements without changing them.
#pragma once

#include <optional>

#include "ops/op.h"

namespace dwell {

struct Concat final : Op {
  int64_t axis;

  explicit Concat(int64_t along) : axis(along) {}
  DWELL_OPERATOR(Concat);
};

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

/// NumPy's take. Negative indices wrap, and others out of range are an error.
struct Gather final : Op {
  int64_t axis;

  explicit Gather(int64_t along) : axis(along) {}
  DWELL_OPERATOR(Gather);
};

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
