// Operators that read elements at places that a tensor of indices gives. Negative indices wrap, and
// others out of range are an error.
#pragma once

#include "ops/op.h"

namespace dwell {

/// NumPy's take.
struct Gather final : Op {
  int64_t axis;

  explicit Gather(int64_t along) : axis(along) {}
  DWELL_OPERATOR(Gather);
};

/// NumPy's take_along_axis: the output has the shape of the indices, and each index replaces one
/// coordinate of its own position.
struct GatherElements final : Op {
  int64_t axis;

  explicit GatherElements(int64_t along) : axis(along) {}
  DWELL_OPERATOR(GatherElements);
};

/// The last axis of the indices holds coordinates, which pick a slice of x. The first `batch_axes`
/// axes are common to both inputs, and the coordinates start after them.
struct GatherND final : Op {
  int64_t batch_axes;

  explicit GatherND(int64_t common = 0) : batch_axes(common) {}
  DWELL_OPERATOR(GatherND);
};

}  // namespace dwell
