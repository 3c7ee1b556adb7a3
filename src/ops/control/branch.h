#pragma once

#include <array>
#include <memory>

#include "ops/op.h"

namespace dwell {

/// Interprets one of two graphs on its other inputs, as the one element of input 0 says.
struct Branch final : Op {
  /// For false, and for true. They take the same inputs, and give outputs of the same types.
  std::array<std::shared_ptr<const Graph>, 2> graphs;

  int output_count() const override { return static_cast<int>(graphs[0]->outputs().size()); }
  bool is_sized_by(size_t /*input*/) const override { return true; }
  DWELL_OPERATOR(Branch);
};

}  // namespace dwell
