#include "ops/nn/softmax.h"

#include <cmath>

#include "graph/tensors.h"
#include "ops/copy.h"
#include "ops/rounding.h"
#include "ops/rules.h"

namespace dwell {
namespace {

Tensor quantized_softmax(const Node& node, const Tensor& x, int axis) {
  const std::vector<int32_t> weights = Softmax::weights(node);
  const ScaleAndZero out = per_tensor(*node.output());
  const AxisSplit split(x.shape(), axis);
  Tensor y(DType::u8, x.shape());
  const auto from = x.elements<uint8_t>();
  const auto to = y.elements<uint8_t>();
  for (int64_t outer = 0; outer < split.outer; ++outer) {
    for (int64_t inner = 0; inner < split.inner; ++inner) {
      const int64_t begin = outer * split.size * split.inner + inner;
      const int64_t end = begin + split.size * split.inner;
      uint8_t largest = 0;
      for (int64_t at = begin; at < end; at += split.inner) largest = std::max(largest, from[at]);
      int64_t sum = 0;
      for (int64_t at = begin; at < end; at += split.inner) sum += weights[largest - from[at]];
      const float scale = 1 / (static_cast<float>(sum) * out.scale);
      for (int64_t at = begin; at < end; at += split.inner) {
        to[at] = requantize(weights[largest - from[at]], scale, out.zero_point);
      }
    }
  }
  return y;
}

}  // namespace

std::string Softmax::describe() const { return text("axis=", axis, logarithm ? " logarithm" : ""); }

void Softmax::infer(const Node& node) const {
  check_inputs(node, 1);
  const Value& x = *node.input(0);
  const bool is_quantized = x.dtype == DType::u8 && x.quantization && !logarithm;
  if (!is_quantized) check_type(x, {DType::f32}, "the input");
  if (x.has_shape) normalize_axis(axis, x.shape.size());
  set_output(node, x.dtype, shape_of(x));
}

std::vector<int32_t> Softmax::weights(const Node& node) {
  const double scale = per_tensor(*node.input(0)).scale;
  std::vector<int32_t> table(256);
  for (int distance = 0; distance < std::ssize(table); ++distance) {
    table[distance] = static_cast<int32_t>(std::rint(0x1p30 * std::exp(-distance * scale)));
  }
  return table;
}

std::vector<Tensor> Softmax::evaluate(const Node& node, std::span<const Tensor> inputs) const {
  if (inputs[0].size() == 0) return {inputs[0]};
  const int along = normalize_axis(axis, inputs[0].shape().size());
  if (inputs[0].dtype() == DType::u8) return {quantized_softmax(node, inputs[0], along)};
  Tensor y(DType::f32, inputs[0].shape());
  const AxisSplit split(y.shape(), along);
  const auto from = inputs[0].elements<float>();
  const auto to = y.elements<float>();
  for (int64_t outer = 0; outer < split.outer; ++outer) {
    for (int64_t inner = 0; inner < split.inner; ++inner) {
      const int64_t begin = outer * split.size * split.inner + inner;
      const int64_t end = begin + split.size * split.inner;
      double largest = from[begin];
      for (int64_t at = begin; at < end; at += split.inner)
        largest = std::max<double>(largest, from[at]);
      double sum = 0;
      for (int64_t at = begin; at < end; at += split.inner) sum += std::exp(from[at] - largest);
      for (int64_t at = begin; at < end; at += split.inner) {
        const double shifted = from[at] - largest;
        to[at] = static_cast<float>(logarithm ? shifted - std::log(sum) : std::exp(shifted) / sum);
      }
    }
  }
  return {y};
}

}  // namespace dwell
