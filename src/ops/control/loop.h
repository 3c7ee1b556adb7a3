#pragma once

#include <functional>
#include <memory>

#include "ops/control/control_flow.h"
#include "ops/op.h"

namespace dwell {

/// Runs a graph again and again. Each output is a *carried* value, which a turn hands to the next
/// and whose shape may change, or a *joined* one, to which each turn adds a part.
///
///   inputs:         most turns, condition, the start of each output..., captured values...
///   outputs:        carried..., joined...
///   body's inputs:  the turn from 0 as an int64 scalar, carried..., captured...
///   body's outputs: the condition for another turn, carried..., parts...
///
/// The shape that the body declares for a carried value holds in every turn.
struct Loop final : ControlFlow {
  /// A start that is empty along the axis counts only if there is no turn.
  struct Join {
    int64_t axis = 0;
    /// Puts each part ahead of the earlier ones.
    bool is_reversed = false;
  };
  /// Runs the body once, and may throw to stop the loop. No later call may overwrite its results.
  using RunBody = std::function<std::vector<Tensor>(std::span<const Tensor> inputs)>;

  /// The inputs ahead of the starts.
  static constexpr size_t kControls = 2;

  std::vector<Join> joins;

  const Graph& body() const { return *bodies[0]; }
  size_t carried_count() const { return output_count() - joins.size(); }
  /// Throws `DeviceError` when the turns, with those of loops around and within, exceed the work
  /// that one node may take. The carried results may share memory with an input or each other.
  std::vector<Tensor> run(std::span<const Tensor> inputs, const RunBody& run_body) const;

  size_t captured_count() const override { return body().inputs().size() - 1 - carried_count(); }
  std::shared_ptr<ControlFlow> copy() const override { return std::make_shared<Loop>(*this); }
  int output_count() const override { return static_cast<int>(body().outputs().size()) - 1; }
  DWELL_OPERATOR(Loop);
};

}  // namespace dwell
