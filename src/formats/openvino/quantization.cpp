#include "formats/openvino/quantization.h"

#include <algorithm>
#include <cmath>

#include "ops/known.h"
#include "ops/math/quantize.h"
#include "ops/shape/reshape.h"

namespace dwell::openvino {
namespace {

/// A scale that comes from a FakeQuantize's limits is a few roundings from the one that was meant.
bool nearly_equal(const Quantization& a, const Quantization& b) {
  return a.zero_points == b.zero_points && std::abs(a.scales[0] / b.scales[0] - 1) < 1e-6F;
}

Value* dequantize(const Builder& builder, Value* stored, Quantization parameters) {
  if (stored->constant) {
    stored = builder.constant(*stored->constant);
    stored->quantization = parameters;
  } else if (stored->quantization && nearly_equal(parameters, *stored->quantization)) {
    parameters = *stored->quantization;
  }
  return builder.add(Dequantize(std::move(parameters)), {stored});
}

/// Zero points are stored as bytes, and may be widened before they are shaped.
std::optional<Tensor> elements_of(const Builder& builder, Value* value) {
  if (made_by<Reshape>(value) == nullptr || !value->has_shape || !is_static(value->shape)) {
    return builder.precompute(value)->constant;
  }
  const std::optional<Tensor>& flat = builder.precompute(value->producer->input(0))->constant;
  return flat ? std::optional(flat->reshaped(value->shape)) : std::nullopt;
}

/// Gives `parameters` one pair for each element of `operand`, if those lie along a single axis.
bool spread(Quantization& parameters, const Shape& weights, const Tensor& operand) {
  const Shape& shape = operand.shape();
  if (shape.size() > weights.size() || operand.size() == 0) return false;
  if (operand.size() == 1) return true;
  const auto count = static_cast<int64_t>(operand.size());
  const auto axis =
      static_cast<int>(std::ssize(weights) - (shape.end() - std::ranges::find(shape, count)));
  if (axis == std::ssize(weights) || weights[axis] != count) return false;
  if (parameters.scales.size() > 1) return parameters.axis == axis;
  parameters = {std::vector(count, parameters.scales[0]),
                std::vector(count, parameters.zero_points[0]), axis};
  return true;
}

}  // namespace

Value* widen_bytes(const Builder& builder, Value* stored) {
  return dequantize(builder, stored, {{1}, {0}});
}

Value* adjust_dequantize(const Builder& builder, Function function, const Value& x, Value* y) {
  const auto* op = made_by<Dequantize>(&x);
  if (op == nullptr || (function != Function::sub && function != Function::mul)) return nullptr;
  Value* stored = x.producer->input(0);
  const std::optional<Tensor> operand = elements_of(builder, y);
  // An activation has one scale.
  if (!operand || (!stored->constant && operand->size() != 1)) return nullptr;
  Quantization parameters = op->quantization;
  if (!spread(parameters, x.shape, *operand)) return nullptr;

  const std::vector<float> numbers = to_vector<float>(*operand);
  const float lowest = stored->dtype == DType::i8 ? -128 : 0;
  for (size_t index = 0; index < parameters.scales.size(); ++index) {
    const float number = numbers[index % numbers.size()];
    float& scale = parameters.scales[index];
    if (function == Function::mul) {
      scale *= number;
      if (!std::isnormal(scale) || scale < 0) return nullptr;
    } else {
      const float zero = static_cast<float>(parameters.zero_points[index]) + number / scale;
      if (zero != std::rint(zero) || zero < lowest || zero > lowest + 255) return nullptr;
      parameters.zero_points[index] = static_cast<int32_t>(zero);
    }
  }
  return dequantize(builder, stored, std::move(parameters));
}

Value* narrow_to_bytes(const Builder& builder, const Value& x, DType dtype) {
  const int32_t shift = dtype == DType::i8 ? 128 : 0;
  const auto* steps = made_by<Dequantize>(&x);
  if (steps == nullptr || steps->quantization != Quantization{{1}, {shift}}) return nullptr;
  const Value& bytes = *x.producer->input(0);
  const auto* op = made_by<Quantize>(&bytes);
  if (op == nullptr || op->to != DType::u8) return nullptr;
  Quantization parameters = op->quantization;
  parameters.zero_points[0] -= shift;
  Value* stored = builder.add(Quantize(parameters, dtype), {bytes.producer->input(0)});
  stored->quantization = parameters;
  return stored;
}

}  // namespace dwell::openvino
