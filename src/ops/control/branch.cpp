#include "ops/control/branch.h"

#include "graph/tensors.h"
#include "ops/interpret.h"
#include "ops/math/cast.h"
#include "ops/rules.h"

namespace dwell {
namespace {

/// The node as it would be with these axes from the start.
Node with_axes(const LateAxes& op, Node node, const Shape& axes) {
  node.op = op.make(axes);
  node.inputs.pop_back();
  return node;
}

/// What holds for both values.
std::optional<Shape> either_shape(const Value& a, const Value& b) {
  if (!a.has_shape || !b.has_shape || a.rank() != b.rank()) return std::nullopt;
  Shape shape = a.shape;
  std::ranges::transform(shape, b.shape, shape.begin(), [](int64_t one, int64_t other) {
    return one == other && !is_free(one) ? one : new_free_size();
  });
  return shape;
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

std::string Branch::describe() const {
  return text(graphs[1]->nodes().size(), " nodes, or else ", graphs[0]->nodes().size());
}

void Branch::infer(const Node& node) const {
  check_inputs(node, 1 + graphs[0]->inputs().size());
  require(graphs[0]->outputs().size() == graphs[1]->outputs().size(),
          "the branches differ in their number of outputs");
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    const Value& a = *graphs[0]->outputs()[index].value;
    const Value& b = *graphs[1]->outputs()[index].value;
    require(a.dtype == b.dtype, "the branches give ", name_of(a.dtype), " and ", name_of(b.dtype));
    set_output(node, a.dtype, either_shape(a, b), index);
  }
}

std::vector<Tensor> Branch::evaluate(const Node& /*node*/, std::span<const Tensor> inputs) const {
  require(inputs[0].size() == 1, "the condition must have one element");
  const bool holds = cast(inputs[0], DType::boolean).elements<uint8_t>()[0] != 0;
  return interpret(*graphs[holds ? 1 : 0], inputs.subspan(1));
}

}  // namespace dwell
