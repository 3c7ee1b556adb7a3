#pragma once

#include <optional>

#include "ops/op.h"

namespace dwell {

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
