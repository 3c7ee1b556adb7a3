#include "ops/control/branch.h"

#include "graph/tensors.h"
#include "ops/interpret.h"
#include "ops/math/cast.h"
#include "ops/rules.h"

namespace dwell {
namespace {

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
