#include "ops/rules.h"

#include <algorithm>

#include "graph/tensors.h"
#include "ops/known.h"

namespace dwell {
namespace {

/// Room for two pads on each axis.
constexpr int64_t kLongestList = 2 * kMostAxes;

}  // namespace

void check_inputs(const Node& node, size_t required, size_t optional) {
  require(node.inputs.size() <= required + optional, "it has ", node.inputs.size(),
          " inputs, but takes at most ", required + optional);
  for (size_t index = 0; index < required; ++index) {
    require(node.input(index) != nullptr, "input ", index, " is missing");
  }
  for (const Value* input : node.inputs) {
    if (input != nullptr) check_tensor(input->dtype, input->shape);
  }
}

void check_type(const Value& value, std::initializer_list<DType> types, std::string_view role) {
  require<UnsupportedError>(std::ranges::count(types, value.dtype) > 0, name_of(value.dtype),
                            " is not supported for ", role);
}

void check_same_type(const Value& a, const Value& b) {
  require(a.dtype == b.dtype, "the inputs mix ", name_of(a.dtype), " and ", name_of(b.dtype));
}

void set_output(const Node& node, DType dtype, std::optional<Shape> shape, size_t index) {
  Value& output = *node.outputs[index];
  output.dtype = dtype;
  output.has_shape = shape.has_value();
  output.shape = std::move(shape).value_or(Shape{});
  output.elements.reset();
  check_tensor(dtype, output.shape);
}

std::optional<Shape> shape_of(const Value& value) {
  if (!value.has_shape) return std::nullopt;
  return value.shape;
}

std::optional<Shape> common_shape(const Node& node) {
  Shape shape;
  for (const Value* input : node.inputs) {
    if (!input->has_shape) return std::nullopt;
    shape = broadcast(shape, input->shape);
  }
  return shape;
}

Shape free_shape(size_t rank) {
  Shape shape(rank);
  std::ranges::generate(shape, new_free_size);
  return shape;
}

Shape shape_of_rank(const Value& value, size_t rank, std::string_view role) {
  if (!value.has_shape) return free_shape(rank);
  if (value.shape.size() != rank) {
    fail(role, " must have rank ", rank, ", not the shape ", to_string(value.shape));
  }
  return value.shape;
}

std::optional<Shape> integer_list(const Value& value, std::string_view role) {
  require(!is_float(value.dtype), role, " must be integers, not ", name_of(value.dtype));
  if (!value.has_shape || !is_static(value.shape)) return std::nullopt;
  const int64_t length = element_count(value.shape);
  require(length <= kLongestList, role, " cannot have ", length, " entries");
  std::optional<Shape> known = known_integers(value);
  if (!known) return free_shape(length);
  // A file's own number must not pass for a symbol. Both lie before any axis.
  if (value.constant) std::ranges::replace_if(*known, is_free, INT64_MIN);
  return known;
}

bool is_followed(const Value& value) {
  const DType dtype = value.dtype;
  return (dtype == DType::i32 || dtype == DType::i64 || dtype == DType::boolean) &&
         value.has_shape && is_static(value.shape) && element_count(value.shape) <= kLongestList;
}

std::optional<Tensor> followed_elements(const Value& value) {
  if (!is_followed(value)) return std::nullopt;
  const auto known = known_integers(value);
  if (!known) return std::nullopt;
  return make_tensor(value.shape, *known);
}

std::optional<std::vector<Tensor>> followed_inputs(const Node& node) {
  if (!is_followed(*node.output())) return std::nullopt;
  std::vector<Tensor> inputs;
  for (const Value* input : node.inputs) {
    const auto elements = followed_elements(*input);
    if (!elements) return std::nullopt;
    inputs.push_back(*elements);
  }
  return inputs;
}

void move_elements(const Node& node) {
  if (!is_followed(*node.output())) return;
  if (const auto elements = followed_elements(*node.input(0))) {
    std::vector<Tensor> inputs(node.inputs.size());
    inputs[0] = *elements;
    node.output()->elements = to_vector<int64_t>(node.op->evaluate(node, inputs)[0]);
  }
}

ScaleAndZero per_tensor(const Value& value) {
  if (!value.quantization || value.quantization->scales.size() != 1 ||
      value.quantization->zero_points.size() != 1) {
    fail<UnsupportedError>("this ", name_of(value.dtype), " tensor must have exactly one scale");
  }
  return {value.quantization->scales[0], value.quantization->zero_points[0]};
}

}  // namespace dwell
