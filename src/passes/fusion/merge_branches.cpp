// RepVGG, MobileOne, RepViT and FastViT train with several linear branches of one tensor, which a
// deployment is meant to merge. Exports often come without that step.
#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "graph/tensors.h"
#include "passes/arithmetic.h"
#include "passes/exactness.h"
#include "passes/list.h"
#include "passes/rewrite.h"
#include "passes/weights.h"

namespace dwell::passes {
namespace {

using Nodes = std::unordered_set<const Node*>;

/// `scales` times a convolution of `source`, or times `source` itself, plus `shifts`.
struct LinearPath {
  Value* source = nullptr;
  const Node* conv = nullptr;
  WindowAxes axes;
  std::vector<double> scales;
  std::vector<double> shifts;
  /// Those between the source and the sum.
  std::vector<const Node*> nodes;

  int64_t taps() const { return conv != nullptr ? axes[0].size * axes[1].size : 0; }
};

/// Returns false for a step that is no scale or shift by constants.
bool append(LinearPath& path, const Operation& operation) {
  const auto channels = std::ssize(path.scales);
  std::optional<std::vector<float>> operand = std::vector<float>(channels);
  if (operation.operand != nullptr) operand = channel_floats(*operation.operand, channels);
  if (!operand) return false;
  for (int64_t channel = 0; channel < channels; ++channel) {
    double scale = 1;
    double shift = 0;
    switch (operation.step.function) {
      case Function::affine:
        scale = operation.step.alpha;
        shift = operation.step.beta;
        break;
      case Function::mul: scale = (*operand)[channel]; break;
      case Function::add: shift = (*operand)[channel]; break;
      default: return false;
    }
    path.scales[channel] *= scale;
    path.shifts[channel] = (path.shifts[channel] * scale) + shift;
  }
  return true;
}

LinearPath path_to(Value* value, const Nodes& exact, int depth = 0) {
  constexpr int kMostNodes = 4;
  const int64_t channels = value->shape[1];
  LinearPath itself{.source = value,
                    .scales = std::vector<double>(channels, 1),
                    .shifts = std::vector<double>(channels)};
  const Node* node = value->producer;
  if (node == nullptr || value->only_user() == nullptr || exact.contains(node)) return itself;
  LinearPath path = itself;
  if (const Conv* conv = as_constant_conv(*node)) {
    const std::optional<WindowAxes> axes = explicit_window(*node);
    const auto is_dense = [](const WindowAxis& axis) { return axis.dilation == 1; };
    if (!axes || !std::ranges::all_of(*axes, is_dense) || !conv->epilogue.empty() ||
        conv->dequantizes) {
      return itself;
    }
    path.source = node->inputs[0];
    path.conv = node;
    path.axes = *axes;
    if (const Value* bias = node->input(Conv::kBias))
      path.shifts = to_vector<double>(*bias->constant);
  } else {
    if (depth == kMostNodes || !is_float_arithmetic(*node) ||
        !same_shape(*node->inputs[0], *value)) {
      return itself;
    }
    path = path_to(node->inputs[0], exact, depth + 1);
    for (const Operation& operation : operations_of(*node)) {
      if (!append(path, operation)) return itself;
    }
  }
  path.nodes.push_back(node);
  return path;
}

/// Whether each output of `inner` reads a part of what the same output of `outer` does.
bool lies_within(const LinearPath& inner, const LinearPath& outer) {
  const auto is_nested = [](const WindowAxis& small, const WindowAxis& large) {
    const int64_t before = large.pad_begin - small.pad_begin;
    const int64_t after = large.pad_end - small.pad_end;
    return small.stride == large.stride && before >= 0 && after >= 0 &&
           before + small.size + after == large.size;
  };
  return inner.source == outer.source && std::ranges::equal(inner.axes, outer.axes, is_nested) &&
         (inner.conv == nullptr ||
          inner.conv->as<Conv>()->groups == outer.conv->as<Conv>()->groups);
}

/// Adds a path's filters to those of `outer`'s shape.
void add_filters(const LinearPath& path, const LinearPath& outer, std::span<double> sums) {
  const Shape& shape = outer.conv->inputs[Conv::kWeights]->shape;
  const float* weight = path.conv != nullptr
                            ? path.conv->inputs[Conv::kWeights]->constant->elements<float>().data()
                            : nullptr;
  const int64_t top = outer.axes[0].pad_begin - path.axes[0].pad_begin;
  const int64_t left = outer.axes[1].pad_begin - path.axes[1].pad_begin;
  for (int64_t output = 0; output < shape[0]; ++output) {
    const auto at = [&](int64_t input, int64_t y, int64_t x) -> double& {
      return sums[(((((output * shape[1]) + input) * shape[2]) + top + y) * shape[3]) + left + x];
    };
    if (weight == nullptr) {
      at(output % shape[1], 0, 0) += path.scales[output];
      continue;
    }
    for (int64_t input = 0; input < shape[1]; ++input) {
      for (int64_t tap = 0; tap < path.taps(); ++tap) {
        at(input, tap / path.axes[1].size, tap % path.axes[1].size) +=
            path.scales[output] * *weight++;
      }
    }
  }
}

/// Null if a weight or a bias is not finite.
Value* add_sum(Graph& graph, const LinearPath& inner, const LinearPath& outer, Node& before) {
  const Shape& shape = outer.conv->inputs[Conv::kWeights]->shape;
  std::vector<double> sums(element_count(shape));
  add_filters(outer, outer, sums);
  add_filters(inner, outer, sums);
  const std::vector<float> weights(sums.begin(), sums.end());
  std::vector<float> biases(shape[0]);
  std::ranges::transform(outer.shifts, inner.shifts, biases.begin(),
                         [](double a, double b) { return static_cast<float>(a + b); });
  const auto is_finite = [](float each) { return std::isfinite(each); };
  if (!std::ranges::all_of(weights, is_finite) || !std::ranges::all_of(biases, is_finite))
    return nullptr;
  Value* sum = graph.add(*outer.conv->as<Conv>(),
                         {outer.source, graph.add_constant(make_tensor(shape, weights)),
                          graph.add_constant(make_tensor(biases))},
                         {}, &before);
  for (const LinearPath* path : {&outer, &inner}) {
    for (const Node* node : path->nodes) absorb_sources(*sum->producer, *node);
  }
  return sum;
}

}  // namespace

void merge_branches(Graph& graph) {
  const Nodes exact = find_exact_nodes(graph);
  Nodes merged;
  for (Node* node : graph.snapshot()) {
    if (!is_float_arithmetic(*node) || exact.contains(node)) continue;
    Operations operations = operations_of(*node);
    if (operations.empty() ||
        (!operations[0].is(Function::add) && !operations[0].is(Function::sub)))
      continue;
    Value* first = node->inputs[0];
    Value* second = operations[0].operand;
    if (operations[0].step.swapped) std::swap(first, second);
    if (!is_image(*first) || second->rank() != 4 || second->shape[1] != first->shape[1]) continue;

    LinearPath outer = path_to(first, exact);
    LinearPath inner = path_to(second, exact);
    if (operations[0].is(Function::sub)) append(inner, scaling_step(-1));
    if (inner.taps() > outer.taps()) std::swap(inner, outer);
    if (outer.conv == nullptr || !lies_within(inner, outer)) continue;
    // A plain residual costs next to nothing in an epilogue.
    if (inner.nodes.empty() && !merged.contains(outer.conv)) continue;
    Value* sum = add_sum(graph, inner, outer, *node);
    if (sum == nullptr) continue;
    merged.insert(sum->producer);
    operations.erase(operations.begin());
    operations.empty() ? supersede(graph, *node, sum) : set_operations(*node, sum, operations);
  }
}

}  // namespace dwell::passes
