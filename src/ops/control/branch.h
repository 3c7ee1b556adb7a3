#pragma once

#include "ops/control/control_flow.h"
#include "ops/op.h"

namespace dwell {

/// Runs one of two bodies on its other inputs, as the one element of input 0 says. The first body
/// is for false. Both give outputs of the same types.
struct Branch final : ControlFlow {
  static size_t side_for(const Tensor& condition) { return holds(condition) ? 1 : 0; }

  size_t captured_count() const override { return bodies[0]->inputs().size(); }
  std::shared_ptr<ControlFlow> copy() const override { return std::make_shared<Branch>(*this); }
  int output_count() const override { return static_cast<int>(bodies[0]->outputs().size()); }
  DWELL_OPERATOR(Branch);
};

/// Whether the node is a Branch whose condition is a constant.
bool is_settled_branch(const Node& node);
/// Puts the nodes of the body that such a Branch takes in its place, and returns them. They have
/// not been inferred again.
std::vector<Node*> inline_branch(Graph& graph, Node& branch);

}  // namespace dwell
