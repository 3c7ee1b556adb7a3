#include "ops/math/quantize.h"

#include "graph/tensors.h"
#include "graph/verify.h"
#include "ops/copy.h"
#include "ops/rounding.h"
#include "ops/rules.h"

namespace dwell {
namespace {

void check_quantization(const Quantization& quantization, const Value& stored) {
  check_type(stored, {DType::i8, DType::u8, DType::i16, DType::i32}, "a quantized tensor");
  if (stored.has_shape) verify(quantization, stored.dtype, stored.shape);
}

std::string summary(const Quantization& quantization) {
  if (quantization.scales.size() == 1 && quantization.zero_points.size() == 1) {
    return text("scale=", quantization.scales[0], " zero_point=", quantization.zero_points[0]);
  }
  return text("scales=", quantization.scales.size(), " axis=", quantization.axis);
}

/// Writes `function(element, scale, zero point)` for each element.
template <class From, class To, class Convert>
void map_quantized(const Tensor& x, const Quantization& quantization, Tensor& y, Convert function) {
  if (x.size() == 0) return;
  const size_t channels = quantization.scales.size();
  const size_t run =
      channels == 1
          ? x.size()
          : AxisSplit(x.shape(), normalize_axis(quantization.axis, x.shape().size())).inner;
  const From* from = x.elements<From>().data();
  To* to = y.elements<To>().data();
  for (size_t index = 0; index < x.size();) {
    for (size_t channel = 0; channel < channels; ++channel) {
      const float scale = quantization.scales[channel];
      const int32_t zero_point = quantization.zero_points[channel];
      for (const size_t end = index + run; index < end; ++index) {
        to[index] = function(from[index], scale, zero_point);
      }
    }
  }
}

}  // namespace

std::string Quantize::describe() const { return summary(quantization); }

void Quantize::infer(const Node& node) const {
  check_inputs(node, 1);
  check_type(*node.input(0), {DType::f32}, "the input");
  set_output(node, to, shape_of(*node.input(0)));
  check_quantization(quantization, *node.output());
}

std::vector<Tensor> Quantize::evaluate(const Node& /*node*/, std::span<const Tensor> inputs) const {
  Tensor y(to, inputs[0].shape());
  visit_type(to, [&]<class T>(T) {
    map_quantized<float, T>(inputs[0], quantization, y, [](float x, float scale, int32_t zero) {
      return quantize<T>(x / scale, zero);
    });
  });
  return {y};
}

std::string Dequantize::describe() const { return summary(quantization); }

void Dequantize::infer(const Node& node) const {
  check_inputs(node, 1);
  check_quantization(quantization, *node.input(0));
  set_output(node, DType::f32, shape_of(*node.input(0)));
}

std::vector<Tensor> Dequantize::evaluate(const Node& /*node*/,
                                         std::span<const Tensor> inputs) const {
  Tensor y(DType::f32, inputs[0].shape());
  visit_type(inputs[0].dtype(), [&]<class T>(T) {
    map_quantized<T, float>(inputs[0], quantization, y, [](T x, float scale, int32_t zero) {
      return static_cast<float>(static_cast<int64_t>(x) - zero) * scale;
    });
  });
  return {y};
}

}  // namespace dwell
