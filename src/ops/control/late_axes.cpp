#include "ops/control/late_axes.h"

#include "graph/tensors.h"
#include "ops/rules.h"

namespace dwell {
namespace {

/// The node as it would be with these axes from the start.
Node with_axes(const LateAxes& op, Node node, const Shape& axes) {
  node.op = op.make(axes);
  node.inputs.pop_back();
  return node;
}

}  // namespace

std::string LateAxes::describe() const { return std::string(make({})->name()); }

void LateAxes::infer(const Node& node) const {
  check_inputs(node, 2);
  const Value& x = *node.input(0);
  const std::optional<Shape> axes = integer_list(*node.input(1), "the axes");
  if (axes && is_static(*axes)) {
    const Node settled = with_axes(*this, node, *axes);
    return settled.op->infer(settled);
  }
  if (!axes || !x.has_shape) return set_output(node, x.dtype, std::nullopt);
  const int64_t rank = x.rank() + growth * std::ssize(*axes);
  require(rank >= 0, "there are ", axes->size(), " axes for rank ", x.rank());
  set_output(node, x.dtype, free_shape(rank));
}

std::vector<Tensor> LateAxes::evaluate(const Node& node, std::span<const Tensor> inputs) const {
  const Node settled = with_axes(*this, node, to_vector<int64_t>(inputs[1]));
  return settled.op->evaluate(settled, inputs.first(1));
}

}  // namespace dwell
