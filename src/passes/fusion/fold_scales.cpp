#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "graph/tensors.h"
#include "ops/math/elementwise.h"
#include "passes/arithmetic.h"
#include "passes/exactness.h"
#include "passes/list.h"
#include "passes/rewrite.h"
#include "passes/weights.h"

namespace dwell::passes {
namespace {

/// x * scales[c] + shifts[c]. Steps are gathered here first, so that weights are copied once.
struct ChannelAffine {
  std::vector<float> scales;
  std::vector<float> shifts;

  explicit ChannelAffine(int64_t channels) : scales(channels, 1), shifts(channels, 0) {}

  bool is_shift() const { return std::ranges::count(scales, 1) == std::ssize(scales); }
  bool is_scale() const { return std::ranges::count(shifts, 0) == std::ssize(shifts); }

  /// Appends a step, if it is affine and leaves every factor finite.
  bool append(const Operation& operation) {
    const Instruction& step = operation.step;
    const bool scaling =
        operation.is(Function::mul) || (operation.is(Function::div) && !step.swapped);
    const bool shifting = operation.is(Function::add) || operation.is(Function::sub);
    if (!scaling && !shifting && !operation.is(Function::affine)) return false;
    const auto y = operation.operand != nullptr
                       ? channel_floats(*operation.operand, std::ssize(scales))
                       : std::vector<float>(scales.size());
    if (!y) return false;

    ChannelAffine next = *this;
    for (size_t c = 0; c < scales.size(); ++c) {
      next.shifts[c] = apply(step, shifts[c], (*y)[c]);
      if (scaling) next.scales[c] = apply(step, scales[c], (*y)[c]);
      if (operation.is(Function::sub) && step.swapped) next.scales[c] = -scales[c];
      if (operation.is(Function::affine)) next.scales[c] = scales[c] * step.alpha;
      if (!std::isfinite(next.scales[c]) || !std::isfinite(next.shifts[c])) return false;
    }
    *this = std::move(next);
    return true;
  }
};

const Conv* as_float_conv(const Node& node) {
  const Conv* conv = as_constant_conv(node);
  return conv != nullptr && node.inputs[0]->dtype == DType::f32 ? conv : nullptr;
}

std::vector<float> bias_of(const Node& conv) {
  if (const Value* bias = conv.input(Conv::kBias)) return to_vector<float>(bias->constant.value());
  return std::vector<float>(conv.inputs[Conv::kWeights]->shape[0]);
}

/// Takes the affine steps that `user` begins with. Returns whether there were any.
bool take_leading_steps(Graph& graph, Node& conv, Node& user, ChannelAffine& affine) {
  if (!is_float_arithmetic(user) || user.inputs[0] != conv.output()) return false;
  Operations operations = operations_of(user);
  const auto reads_sum = [&](const Operation& step) { return step.operand == conv.output(); };
  if (std::ranges::any_of(operations, reads_sum)) return false;

  size_t taken = 0;
  while (taken < operations.size() && affine.append(operations[taken])) ++taken;
  if (taken == 0) return false;
  absorb_sources(conv, user);
  if (taken == operations.size()) {
    conv.output()->name = user.output()->name;
    bypass(graph, user, conv.output());
  } else {
    conv.output()->name.clear();
    set_operations(user, conv.output(),
                   {operations.begin() + std::ptrdiff_t(taken), operations.end()});
  }
  return true;
}

void scale_outputs(Graph& graph, Node& conv, const ChannelAffine& affine) {
  std::vector<float> bias = bias_of(conv);
  for (size_t c = 0; c < bias.size(); ++c) bias[c] = bias[c] * affine.scales[c] + affine.shifts[c];
  Graph::set_input(conv, Conv::kBias, graph.add_constant(make_tensor(bias)));
  if (affine.is_shift()) return;

  const Tensor& weights = conv.inputs[Conv::kWeights]->constant.value();
  Tensor result(DType::f32, weights.shape());
  const size_t filter = weights.size() / bias.size();
  const float* from = weights.elements<float>().data();
  float* to = result.elements<float>().data();
  for (const float scale : affine.scales) {
    to = std::transform(from, from + filter, to, [scale](float weight) { return weight * scale; });
    from += filter;
  }
  Graph::set_input(conv, Conv::kWeights, graph.add_constant(std::move(result)));
}

void scale_inputs(Graph& graph, Node& conv, std::span<const float> scales) {
  const Tensor& weights = conv.inputs[Conv::kWeights]->constant.value();
  const Shape& shape = weights.shape();
  const int64_t outputs_per_group = shape[0] / conv.as<Conv>()->groups;
  const int64_t taps = shape[2] * shape[3];
  Tensor result(DType::f32, shape);
  const float* from = weights.elements<float>().data();
  float* to = result.elements<float>().data();
  for (int64_t output = 0; output < shape[0]; ++output) {
    for (const float scale : scales.subspan(output / outputs_per_group * shape[1], shape[1])) {
      to = std::transform(from, from + taps, to, [scale](float weight) { return weight * scale; });
      from += taps;
    }
  }
  Graph::set_input(conv, Conv::kWeights, graph.add_constant(std::move(result)));
}

/// A sum starts from its bias, and so rounds each term to that one's last place.
bool has_dwarfing_bias(const Node& conv) {
  constexpr float kLargestHarmless = 32;
  const std::vector<float> bias = bias_of(conv);
  const auto weights = conv.inputs[Conv::kWeights]->constant->elements<float>();
  for (size_t channel = 0; channel < bias.size(); ++channel) {
    if (!(std::abs(bias[channel]) > kLargestHarmless)) continue;
    const size_t length = weights.size() / bias.size();
    const auto filter = weights.subspan(channel * length, length);
    const double norm =
        std::sqrt(std::inner_product(filter.begin(), filter.end(), filter.begin(), 0.0));
    if (norm > 0 && std::abs(bias[channel]) > kLargestHarmless * norm) return true;
  }
  return false;
}

}  // namespace

void fold_output_scales(Graph& graph) {
  const auto exact = find_exact_nodes(graph);
  for (Node* node : graph.snapshot()) {
    const Conv* conv = as_float_conv(*node);
    if (conv == nullptr || !conv->epilogue.empty() || exact.contains(node)) continue;
    ChannelAffine affine(node->inputs[Conv::kWeights]->shape[0]);
    bool took_steps = false;
    while (Node* user = node->output()->only_user()) {
      if (!take_leading_steps(graph, *node, *user, affine)) break;
      took_steps = true;
    }
    if (took_steps) scale_outputs(graph, *node, affine);
  }
}

void add_large_biases_last(Graph& graph) {
  for (Node* node : graph.snapshot()) {
    const Conv* conv = as_float_conv(*node);
    if (conv == nullptr || !conv->epilogue.empty() || !has_dwarfing_bias(*node)) continue;
    const Tensor& bias = node->inputs[Conv::kBias]->constant.value();
    Value* offsets = graph.add_constant(bias.reshaped({1, bias.shape()[0], 1, 1}));
    Value* sum =
        graph.add(*conv, {node->inputs[0], node->inputs[Conv::kWeights]}, node->sources, node);
    sum->producer->note = node->note;
    // Later nodes compare their operands with this shape, so it keeps its free sizes.
    sum->shape = node->output()->shape;
    supersede(graph, *node, graph.add(binary(Function::add), {sum, offsets}, {}, node));
  }
}

void fold_input_scales(Graph& graph) {
  const auto exact = find_exact_nodes(graph);
  for (Node* node : graph.snapshot()) {
    if (as_float_conv(*node) == nullptr || exact.contains(node)) continue;
    Node* first = private_arithmetic(node->inputs[0]);
    if (first == nullptr || !is_image(*first->inputs[0])) continue;
    Value* x = first->inputs[0];
    if (!same_shape(*x, *first->output()) || exact.contains(first)) continue;

    ChannelAffine affine(x->shape[1]);
    const auto append = [&](const Operation& operation) { return affine.append(operation); };
    if (!std::ranges::all_of(operations_of(*first), append)) continue;
    // A shift may cancel most of x. In the bias, it would come after the sum has rounded the rest.
    if (!affine.is_scale()) continue;

    scale_inputs(graph, *node, affine.scales);
    absorb_sources(*node, *first);
    Graph::set_input(*node, 0, x);
  }
}

}  // namespace dwell::passes
