#include "passes/quantized/responses.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "base/limits.h"
#include "graph/tensors.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

/// Bounds the memory that curves take.
constexpr int64_t kMostChannels = 4096;

float number_of(int bits, DType dtype) {
  return static_cast<float>(dtype == DType::i8 ? static_cast<int8_t>(bits) : bits);
}

template <class Step>
Response mapped(Response response, Step step) {
  for (Curve& curve : response.curves) std::ranges::transform(curve, curve.begin(), step);
  return response;
}

/// Applies a binary step to `x`. Fails if the two vary along different axes.
bool combine(const Instruction& step, Response& x, const Response& y) {
  if (y.curves.size() > 1) {
    if (x.curves.size() > 1 && x.axis != y.axis) return false;
    x.curves.resize(y.curves.size(), Curve(x.curves[0]));
    x.axis = y.axis;
  }
  for (size_t channel = 0; channel < x.curves.size(); ++channel) {
    Curve& curve = x.curves[channel];
    std::ranges::transform(curve, y.curves[channel % y.curves.size()], curve.begin(),
                           [&](float a, float b) { return apply(step, a, b); });
  }
  x.roundings = std::max(x.roundings, y.roundings);
  return true;
}

}  // namespace

Responses::Responses(const Graph& graph, Rounding rounding, Constants constants)
    : rounding_(rounding), constants_(constants) {
  int64_t curves = 0;
  for (const Node& node : graph.nodes()) {
    std::optional<Response> response = node.op ? of_node(node) : std::nullopt;
    if (!response) continue;
    curves += std::ssize(response->curves);
    MemoryLimit::check(curves * int64_t{sizeof(Curve)});
    known_.emplace(node.output(), std::move(*response));
  }
}

const Response* Responses::find(const Value* value) const {
  const auto found = known_.find(value);
  return found != known_.end() ? &found->second : nullptr;
}

std::optional<Response> Responses::of_input(Value* input) const {
  const Response* known = find(input);
  if (known != nullptr) return *known;
  if (!is_8bit(input->dtype) || input->constant) return std::nullopt;
  Response identity{.source = input, .curves = {Curve()}};
  for (int bits = 0; bits < kByteValues; ++bits) {
    identity.curves[0][bits] = number_of(bits, input->dtype);
  }
  return identity;
}

std::optional<Response> Responses::of_operand(Value* operand, const Value& source) const {
  if (const Response* known = find(operand)) {
    return known->source == &source ? std::optional(*known) : std::nullopt;
  }
  // A constant that broadcasts the source, or varies along several axes, is no part of a curve.
  const Shape& shape = operand->shape;
  if (!operand->has_shape || !is_static(shape) || operand->rank() > source.rank()) {
    return std::nullopt;
  }
  Response constant;
  if (const int64_t count = element_count(shape); count != 1) {
    const auto along = std::ranges::find(shape, count);
    if (constants_ == Constants::scalar || along == shape.end()) return std::nullopt;
    constant.axis = source.rank() - static_cast<int>(shape.end() - along);
    if (count == 0 || count > kMostChannels || source.shape[constant.axis] != count) {
      return std::nullopt;
    }
  }
  const std::optional<Tensor> elements = real_constant(*operand);
  if (!elements) return std::nullopt;
  for (const float element : elements->elements<float>()) {
    constant.curves.emplace_back().fill(element);
  }
  return constant;
}

std::optional<Response> Responses::of_program(const Node& node, const Program& program) const {
  const auto is_real = [](const Value* value) { return value->dtype == DType::f32; };
  const auto varying = std::ranges::find_if(node.inputs, [&](Value* x) { return find(x); });
  if (varying == node.inputs.end() || !is_real(node.output()) ||
      !std::ranges::all_of(node.inputs, is_real)) {
    return std::nullopt;
  }
  Value* source = find(*varying)->source;
  std::optional<Response> x = of_operand(node.inputs[0], *source);
  if (!x) return std::nullopt;
  x->source = source;
  for (const Instruction& step : program) {
    if (!is_binary(step.function)) {
      x = mapped(std::move(*x), [&](float element) { return apply(step, element); });
      continue;
    }
    const std::optional<Response> y = of_operand(node.inputs[step.operand], *source);
    if (!y || !combine(step, *x, *y)) return std::nullopt;
  }
  return x;
}

std::optional<Response> Responses::of_node(const Node& node) const {
  if (const auto* op = node.as<Elementwise>()) return of_program(node, op->program);
  const auto* lookup = node.as<Lookup>();
  const auto* dequantize = node.as<Dequantize>();
  const auto* quantize = node.as<Quantize>();
  if (lookup == nullptr && dequantize == nullptr && quantize == nullptr) return std::nullopt;
  std::optional<Response> x = of_input(node.inputs[0]);
  if (!x) return std::nullopt;

  if (lookup != nullptr) {
    return mapped(std::move(*x), [&](float stored) {
      const auto bits = static_cast<uint8_t>(static_cast<int>(stored));
      return number_of(lookup->table[bits], lookup->output_type);
    });
  }
  const Quantization& parameters =
      quantize != nullptr ? quantize->quantization : dequantize->quantization;
  if (!is_per_tensor(parameters)) return std::nullopt;
  const float scale = parameters.scales[0];
  const auto zero = static_cast<float>(parameters.zero_points[0]);
  if (dequantize != nullptr) {
    return mapped(std::move(*x), [&](float stored) { return (stored - zero) * scale; });
  }
  if (quantize->to != DType::u8) return std::nullopt;
  ++x->roundings;
  return mapped(std::move(*x), [&](float real) {
    if (rounding_ == Rounding::exact) return static_cast<float>(stored_value(real, parameters));
    return std::min(std::max(0.0F, real / scale + zero), kByteValues - 1.0F);
  });
}

void absorb_region(Node& node, const Value& value, const Value& source) {
  std::unordered_set<const Value*> seen = {&source};
  std::vector<const Value*> pending = {&value};
  while (!pending.empty()) {
    const Value* next = pending.back();
    pending.pop_back();
    if (next->producer == nullptr || !seen.insert(next).second) continue;
    absorb_sources(node, *next->producer);
    pending.insert(pending.end(), next->producer->inputs.begin(), next->producer->inputs.end());
  }
}

}  // namespace dwell::passes
