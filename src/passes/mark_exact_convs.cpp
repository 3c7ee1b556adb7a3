#include <algorithm>
#include <cmath>

#include "ops/nn/conv.h"
#include "passes/exactness.h"
#include "passes/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

/// Whether a filter ignores a channel that others read, where neither is dead. That channel may be
/// far larger than the rest, and so hide their outliers from a kernel that measures whole pixels.
bool masks_a_channel(const Node& conv) {
  constexpr float kDeadBelow = 1e-3F;
  const std::optional<Tensor>& filters = conv.inputs[Conv::kWeights]->constant;
  if (!filters) return false;
  const std::span<const float> weights = filters->elements<float>();
  const Shape& shape = filters->shape();
  if (weights.empty() || shape[1] == 1 || shape[2] * shape[3] == 1) return false;
  const size_t taps = shape[2] * shape[3];
  const size_t channels = shape[1];
  const auto largest_of = [&](size_t window) {
    float largest = 0;
    for (const float weight : weights.subspan(window * taps, taps))
      largest = std::max(largest, std::abs(weight));
    return largest;
  };
  std::vector<size_t> masked;
  for (size_t window = 0; window * taps < weights.size(); ++window) {
    if (weights[window * taps] == 0 && largest_of(window) == 0) masked.push_back(window);
  }
  if (masked.empty()) return false;

  std::vector<float> of_filter(shape[0]);
  std::vector<float> of_channel(channels);
  for (size_t window = 0; window * taps < weights.size(); ++window) {
    for (float* most : {&of_filter[window / channels], &of_channel[window % channels]}) {
      *most = std::max(*most, largest_of(window));
    }
  }
  const float least_alive = kDeadBelow * std::ranges::max(of_filter);
  return std::ranges::any_of(masked, [&](size_t window) {
    return std::min(of_filter[window / channels], of_channel[window % channels]) > least_alive;
  });
}

}  // namespace

void mark_exact_convs(Graph& graph) {
  const auto exact = find_exact_nodes(graph);
  for (Node* node : graph.snapshot()) {
    const auto* conv = node->as<Conv>();
    if (conv == nullptr || node->inputs[0]->dtype != DType::f32) continue;
    if (!exact.contains(node) && !masks_a_channel(*node)) continue;
    Conv marked = *conv;
    marked.exact = true;
    set_op(*node, std::move(marked));
  }
}

}  // namespace dwell::passes
