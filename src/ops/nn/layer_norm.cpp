#include "ops/nn/layer_norm.h"

#include <cmath>
#include <numeric>

#include "graph/tensors.h"
#include "ops/rules.h"

namespace dwell {

std::string LayerNorm::describe() const {
  return text("axis=", axis, " epsilon=", epsilon, centres ? "" : " uncentred");
}

void LayerNorm::infer(const Node& node) const {
  check_inputs(node, 1, 2);
  const Value& x = *node.input(0);
  for (const Value* input : node.inputs) {
    if (input != nullptr) check_type(*input, {DType::f32}, "normalisation");
  }
  set_output(node, DType::f32, shape_of(x));
  if (!x.has_shape) return;
  const auto row = std::span(x.shape).subspan(normalize_axis(axis, x.shape.size()));
  for (const Value* factors : {node.input(kScale), node.input(kShift)}) {
    if (factors == nullptr || !factors->has_shape) continue;
    if (!std::ranges::equal(factors->shape, row, may_equal)) {
      fail("a scale or shift of ", to_string(factors->shape), " does not fit rows of ",
           to_string(row));
    }
  }
}

std::vector<Tensor> LayerNorm::evaluate(const Node& node, std::span<const Tensor> inputs) const {
  const Shape& shape = inputs[0].shape();
  const size_t length = element_count(std::span(shape).subspan(normalize_axis(axis, shape.size())));
  const auto factors = [&](int input, float otherwise) {
    return node.input(input) != nullptr ? to_vector<float>(inputs[input])
                                        : std::vector(length, otherwise);
  };
  const std::vector<float> scale = factors(kScale, 1);
  const std::vector<float> shift = factors(kShift, 0);
  Tensor y(DType::f32, shape);
  for (size_t first = 0; first < y.size(); first += length) {
    const auto row = inputs[0].elements<float>().subspan(first, length);
    const auto count = static_cast<double>(length);
    const double mean = centres ? std::accumulate(row.begin(), row.end(), 0.0) / count : 0;
    double squares = 0;
    for (const float x : row) squares += (x - mean) * (x - mean);
    const double deviation = std::sqrt(squares / count + epsilon);
    for (size_t index = 0; index < length; ++index) {
      y.elements<float>()[first + index] =
          static_cast<float>((row[index] - mean) / deviation * scale[index] + shift[index]);
    }
  }
  return {y};
}

}  // namespace dwell
