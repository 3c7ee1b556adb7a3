#include "passes/exactness.h"

#include <algorithm>
#include <bit>
#include <climits>
#include <cmath>
#include <ranges>

#include "graph/tensors.h"
#include "ops/math/elementwise.h"
#include "ops/math/math_function.h"
#include "ops/math/matmul.h"
#include "ops/nn/conv.h"
#include "ops/nn/layer_norm.h"
#include "ops/nn/sampling.h"
#include "ops/shape/reshape.h"

namespace dwell::passes {
namespace {

/// Adding this much rounds a number to 1e-4, which is how (x + c) - c rounds on purpose.
constexpr float kLargeOffset = 1024;
/// Products with a number below this are soon subnormal.
constexpr float kTiny = 0x1p-100F;
/// Weights of this many bits times 8-bit pixels leave room in a float for an exact sum.
constexpr int kMostFixedPointBits = 12;

std::span<const float> constant_floats(const Value* value) {
  if (value == nullptr || !value->constant || value->dtype != DType::f32) return {};
  return value->constant->elements<float>();
}

bool is_large(float offset) { return std::isfinite(offset) && std::abs(offset) >= kLargeOffset; }
bool is_tiny(float number) { return number != 0 && std::abs(number) < kTiny; }

/// A few tiny elements among ordinary ones are only a network's dead channels.
bool is_tiny_constant(const Value* value) {
  const std::span<const float> elements = constant_floats(value);
  return std::ranges::all_of(elements, [](float each) { return std::abs(each) < kTiny; }) &&
         std::ranges::any_of(elements, is_tiny);
}

bool has_a_tiny_operand(const Node& node) {
  const auto has_tiny = [&](int input) {
    return std::ranges::any_of(constant_floats(node.inputs[input]), is_tiny);
  };
  return std::ranges::any_of(program_of(node), [&](const Instruction& step) {
    return is_binary(step.function) && (has_tiny(step.operand) || has_tiny(0));
  });
}

/// Whether all weights are small whole multiples of one power of two, as in a filter that counts
/// or takes differences. Trained weights fail within the first few.
bool are_fixed_point(std::span<const float> weights) {
  constexpr int kDigits = std::numeric_limits<float>::digits;
  int highest = INT_MIN;
  int lowest = INT_MAX;
  for (const float weight : weights) {
    if (weight == 0) continue;
    if (!std::isfinite(weight)) return false;
    int exponent = 0;
    const float fraction = std::abs(std::frexp(weight, &exponent));
    const auto digits = static_cast<uint32_t>(std::ldexp(fraction, kDigits));
    highest = std::max(highest, exponent);
    lowest = std::min(lowest, exponent - kDigits + std::countr_zero(digits));
    if (highest - lowest > kMostFixedPointBits) return false;
  }
  return lowest != INT_MAX;
}

/// The constant weights of a layer in float.
std::span<const float> weights_of(const Node& node) {
  const bool is_layer = node.as<Conv>() != nullptr || node.as<MatMul>() != nullptr;
  return constant_floats(is_layer ? node.inputs[1] : nullptr);
}

bool depends_on_last_bits(const Instruction& step, const Node& node) {
  const auto holds_large_offset = [](const Value* value) {
    return std::ranges::any_of(constant_floats(value), is_large);
  };
  switch (step.function) {
    case Function::floor:
    case Function::ceil:
    case Function::round: return true;
    case Function::add:
    case Function::sub:
      return holds_large_offset(node.inputs[step.operand]) || holds_large_offset(node.inputs[0]);
    case Function::affine:
    case Function::hard_sigmoid:
      if (is_large(step.beta)) return true;
      [[fallthrough]];
    default: return is_tiny(step.alpha) || is_tiny(step.beta);
  }
}

bool decides(const Node& node) {
  const auto is_discrete = [](const Value* output) { return !is_float(output->dtype); };
  if (std::ranges::any_of(node.outputs, is_discrete)) return true;
  if (const auto* math_function = node.as<MathFunction>()) {
    return math_function->kind == MathFunction::Kind::remainder ||
           math_function->kind == MathFunction::Kind::modulo;
  }
  const auto* sample = node.as<GridSample>();
  return sample != nullptr && sample->filter == GridSample::Filter::nearest;
}

/// Whether it gives the sums of an 8-bit layer as floats, times scales of many digits.
bool gives_calibrated_sums(const Node& node) {
  const auto* conv = node.as<Conv>();
  if (conv == nullptr || !conv->dequantizes) return false;
  const std::vector<float>& scales = node.inputs[Conv::kWeights]->quantization.value().scales;
  return std::ranges::any_of(scales, [](const float& scale) {
    return !are_fixed_point({&scale, 1});
  });
}

/// The nodes that round to bytes what follows from such sums. That meets no tie but by chance.
std::unordered_set<const Node*> calibrated_roundings(const Graph& graph) {
  std::unordered_set<const Value*> calibrated;
  std::unordered_set<const Node*> roundings;
  for (const Node& node : graph.nodes()) {
    if (!node.op) continue;
    const auto is_calibrated = [&](const Value* input) { return calibrated.contains(input); };
    if (!gives_calibrated_sums(node) && std::ranges::none_of(node.inputs, is_calibrated)) continue;
    for (const Value* output : node.outputs) {
      if (output->dtype == DType::f32) calibrated.insert(output);
    }
    const auto* elementwise = node.as<Elementwise>();
    if (elementwise != nullptr && elementwise->output_quantization) roundings.insert(&node);
  }
  return roundings;
}

bool needs_exactness(const Node& node, bool is_calibrated_rounding) {
  if ((decides(node) && !is_calibrated_rounding) || are_fixed_point(weights_of(node))) return true;
  if (std::ranges::any_of(node.inputs, is_tiny_constant)) return true;
  return std::ranges::any_of(program_of(node), [&](const Instruction& step) {
    // A zero point for each channel is added behind a rounding of its own.
    const bool is_its_rounding = is_calibrated_rounding && step.function == Function::round;
    return !is_its_rounding && depends_on_last_bits(step, node);
  });
}

bool leaves_nothing_exact(const Node& node) {
  const std::span<const float> weights = weights_of(node);
  return node.as<LayerNorm>() != nullptr || (!weights.empty() && !are_fixed_point(weights));
}

}  // namespace

std::unordered_set<const Node*> find_exact_nodes(const Graph& graph) {
  std::unordered_set<const Node*> exact;
  for (const Output& output : graph.outputs()) {
    if (graph.is_body && output.value->producer != nullptr) exact.insert(output.value->producer);
  }
  const std::unordered_set<const Node*> roundings = calibrated_roundings(graph);
  // What reaches an output through no trained layer. There even one tiny number shows.
  std::unordered_set<const Value*> shown;
  for (const Node& node : std::views::reverse(graph.nodes())) {
    if (!node.op || node.as<ShapeOf>() != nullptr) continue;
    const bool is_shown = node.output()->is_output || shown.contains(node.output());
    if (is_shown && !leaves_nothing_exact(node))
      shown.insert(node.inputs.begin(), node.inputs.end());
    if (needs_exactness(node, roundings.contains(&node)) ||
        (is_shown && has_a_tiny_operand(node))) {
      exact.insert(&node);
    }
    const bool is_exact_node = exact.contains(&node);
    const bool blurs = is_exact_node && leaves_nothing_exact(node);
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      const Value* input = node.inputs[index];
      if (input == nullptr || input->producer == nullptr || !is_float(input->dtype)) continue;
      // The operands of an epilogue join after the sum.
      const bool is_blurred = blurs && index == 0;
      if ((is_exact_node && !is_blurred) || node.op->is_sized_by(index)) {
        exact.insert(input->producer);
      }
    }
  }
  return exact;
}

}  // namespace dwell::passes
