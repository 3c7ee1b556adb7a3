#include "ops/shape/concat.h"

#include "graph/tensors.h"
#include "ops/copy.h"
#include "ops/rules.h"

namespace dwell {
namespace {

std::optional<Shape> joined_shape(const Node& node, int64_t axis) {
  const auto ranked = std::ranges::find_if(node.inputs, &Value::has_shape);
  if (ranked == node.inputs.end()) return std::nullopt;
  Shape shape = (*ranked)->shape;
  const size_t along = normalize_axis(axis, shape.size());
  shape[along] = 0;
  for (const Value* input : node.inputs) {
    const Shape part = shape_of_rank(*input, shape.size(), "each input");
    for (size_t index = 0; index < shape.size(); ++index) {
      int64_t& size = shape[index];
      if (index == along) {
        const bool unknown = size != 0 && (is_free(size) || is_free(part[index]));
        size = unknown ? new_free_size() : size + part[index];
      } else if (!may_equal(size, part[index])) {
        fail("cannot join ", to_string((*ranked)->shape), " and ", to_string(part), " along axis ",
             axis);
      } else if (!is_free(part[index])) {
        size = part[index];
      }
    }
  }
  return shape;
}

}  // namespace

std::string Concat::describe() const { return text("axis=", axis); }

void Concat::infer(const Node& node) const {
  check_inputs(node, std::max<size_t>(node.inputs.size(), 1));
  const DType dtype = node.input(0)->dtype;
  for (const Value* input : node.inputs) check_same_type(*node.input(0), *input);
  set_output(node, dtype, joined_shape(node, axis));
  if (!is_followed(*node.output())) return;
  // A part that is not known becomes symbols, so that the other parts stay known.
  std::vector<Tensor> parts;
  for (const Value* input : node.inputs) {
    if (!is_followed(*input)) return;
    const auto known = followed_elements(*input);
    parts.push_back(known ? *known
                          : make_tensor(input->shape, free_shape(element_count(input->shape))));
  }
  node.output()->elements = to_vector<int64_t>(evaluate(node, parts)[0]);
}

std::vector<Tensor> Concat::evaluate(const Node& /*node*/, std::span<const Tensor> inputs) const {
  return {concatenate(inputs, normalize_axis(axis, inputs[0].shape().size()))};
}

}  // namespace dwell
