#include "passes/quantized/conversions.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/tensors.h"
#include "ops/nn/conv.h"
#include "ops/rounding.h"
#include "ops/shape/reshape.h"
#include "passes/arithmetic.h"
#include "passes/rewrite.h"

namespace dwell::passes {

const Quantize* as_byte_quantize(const Node& node) {
  const auto* op = node.as<Quantize>();
  return op != nullptr && op->to == DType::u8 && is_per_tensor(op->quantization) ? op : nullptr;
}

Value* bytes_behind(const Value* real) {
  const auto* op = made_by<Dequantize>(real);
  if (op == nullptr || !is_per_tensor(op->quantization)) return nullptr;
  Value* stored = real->producer->inputs[0];
  return stored->dtype == DType::u8 ? stored : nullptr;
}

ByteImage bytes_for(const Node& conv, const Value* real) {
  if (Value* bytes = bytes_behind(real)) return {bytes};
  const auto* difference = made_by<Elementwise>(real);
  const Conv& op = *conv.as<Conv>();
  if (difference == nullptr || difference->program != binary(Function::sub).program ||
      op.transposed || op.groups == 1 || conv.output()->shape[1] != op.groups) {
    return {};
  }
  ByteImage image{bytes_behind(real->producer->inputs[0])};
  if (image.bytes == nullptr || image.bytes->quantization != Quantization{{1}, {0}} ||
      !is_image(*image.bytes) || image.bytes->shape[1] != op.groups) {
    return {};
  }
  for (const float zero :
       channel_floats(*real->producer->inputs[1], op.groups).value_or(std::vector<float>())) {
    if (zero != std::clamp(std::rint(zero), 0.F, float{kByteValues - 1})) return {};
    image.zero_points.push_back(static_cast<int32_t>(zero));
  }
  return image.zero_points.empty() ? ByteImage() : image;
}

std::optional<Tensor> real_constant(const Value& value) {
  if (value.constant) return value.dtype == DType::f32 ? value.constant : std::nullopt;
  if (made_by<Dequantize>(&value) == nullptr) return std::nullopt;
  const Node& node = *value.producer;
  const std::optional<Tensor>& stored = node.inputs[0]->constant;
  if (!stored) return std::nullopt;
  return node.op->evaluate(node, {&*stored, 1})[0];
}

Value* stored_weights(const Node& conv) {
  const Value* real = conv.inputs[Conv::kWeights];
  if (made_by<Dequantize>(real) == nullptr) return nullptr;
  Value* stored = real->producer->inputs[0];
  return stored->constant && is_8bit(stored->dtype) ? stored : nullptr;
}

const Instruction* as_clamp(const Node& node) {
  const auto* op = node.as<Elementwise>();
  const bool clamps =
      op != nullptr && op->program.size() == 1 && op->program[0].function == Function::clamp;
  return clamps ? op->program.data() : nullptr;
}

Node* quantized_by(const Node& node) {
  if (as_byte_quantize(node) == nullptr) return nullptr;
  const Value& input = *node.inputs[0];
  return input.users.size() == 1 ? input.producer : nullptr;
}

int32_t stored_value(float real, const Quantization& quantization, DType dtype) {
  const float steps = real / quantization.scales[0];
  const int32_t zero_point = quantization.zero_points[0];
  return dtype == DType::i8 ? int32_t{quantize<int8_t>(steps, zero_point)}
                            : int32_t{quantize<uint8_t>(steps, zero_point)};
}

float real_value(int32_t stored, const Quantization& quantization) {
  return static_cast<float>(stored - quantization.zero_points[0]) * quantization.scales[0];
}

Value* add_quantize(Graph& graph, Value* real, const Quantization& quantization,
                    std::vector<std::string> sources, Node& before) {
  Value* stored = graph.add(Quantize(quantization, DType::u8), {real}, std::move(sources), &before);
  stored->quantization = quantization;
  return fold_if_constant(graph, *stored->producer);
}

Value* relabel(Graph& graph, Value* stored, const Quantization& quantization, Node& before) {
  if (stored->quantization == quantization) return stored;
  if (stored->constant) return graph.add_constant(*stored->constant, quantization);
  Value* view = graph.add(Reshape(Reshape::Rule::identity), {stored}, {}, &before);
  view->quantization = quantization;
  return view;
}

bool must_divide(const Quantization& output, bool from_bytes) {
  constexpr int kShortScaleBits = 12;
  int exponent = 0;
  const float fraction = std::frexp(output.scales[0], &exponent);
  if (fraction == 0.5F) return false;
  const float digits = std::ldexp(fraction, kShortScaleBits);
  return !from_bytes || digits == std::floor(digits);
}

Lookup clamping_lookup(ByteRange range) {
  Lookup lookup;
  for (int32_t byte = 0; byte < kByteValues; ++byte) {
    lookup.table[byte] = static_cast<uint8_t>(std::min(std::max(byte, range.low), range.high));
  }
  return lookup;
}

}  // namespace dwell::passes
