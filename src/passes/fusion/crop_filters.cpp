#include <algorithm>
#include <cmath>
#include <numeric>

#include "passes/list.h"
#include "passes/rewrite.h"
#include "passes/weights.h"

namespace dwell::passes {
namespace {

/// Drops the outer taps that meet only padding, and returns the indices of those that stay.
Shape crop(WindowAxis& axis, int64_t input_size, int64_t output_size) {
  const int64_t sweep = (output_size - 1) * axis.stride;
  int64_t first = 0;
  for (; axis.size > 1 && axis.pad_begin > sweep && axis.pad_begin >= axis.dilation; ++first) {
    --axis.size;
    axis.pad_begin -= axis.dilation;
  }
  while (axis.size > 1 && axis.extent() - 1 - axis.pad_begin >= input_size &&
         axis.pad_end >= axis.dilation) {
    --axis.size;
    axis.pad_end -= axis.dilation;
  }
  if (axis.size == 1) axis.dilation = 1;
  Shape taps(axis.size);
  std::iota(taps.begin(), taps.end(), first);
  return taps;
}

/// An infinite weight makes NaN even of padding.
bool is_finite(const Tensor& weights) {
  return weights.dtype() != DType::f32 ||
         std::ranges::all_of(weights.elements<float>(),
                             [](float each) { return std::isfinite(each); });
}

}  // namespace

void crop_filters(Graph& graph) {
  for (Node* node : graph.snapshot()) {
    const Conv* conv = as_constant_conv(*node);
    const std::optional<WindowAxes> whole = conv != nullptr ? explicit_window(*node) : std::nullopt;
    if (!whole || node->inputs[0]->rank() != 4) continue;
    WindowAxes axes = *whole;
    Value* weights = node->inputs[Conv::kWeights];
    for (int index = 0; index < 2; ++index) {
      const int64_t size = node->inputs[0]->shape[2 + index];
      if (is_free(size)) continue;
      WindowAxis axis = axes[index];
      const Shape taps = crop(axis, size, node->output()->shape[2 + index]);
      if (axis.size == axes[index].size || !is_finite(*weights->constant)) continue;
      axes[index] = axis;
      weights = take_indices(graph, *weights, 2 + index, taps);
    }
    if (axes == *whole) continue;
    Conv cropped = *conv;
    cropped.window = {.axes = axes};
    set_op(*node, std::move(cropped));
    Graph::set_input(*node, Conv::kWeights, weights);
  }
}

}  // namespace dwell::passes
