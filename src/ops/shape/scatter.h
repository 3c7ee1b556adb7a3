// Operators that read or write elements at places that a tensor of indices gives. Negative indices
// wrap, and others out of range are an error.
#pragma once

#include <optional>

#include "ops/op.h"

namespace dwell {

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

/// Inputs: x, indices and updates. The output is x with the updates written, in order, to where a
/// gather would have read them.
struct Scatter final : Op {
  enum class Merge : uint8_t { replace, add, mul, min, max };

  /// With an axis the indices are those of GatherElements, and otherwise those of GatherND.
  std::optional<int64_t> axis;
  Merge merge = Merge::replace;

  DWELL_OPERATOR(Scatter);
};

}  // namespace dwell
