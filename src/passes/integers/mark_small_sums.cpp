#include <algorithm>

#include "ops/nn/conv.h"
#include "passes/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {

void mark_small_sums(Graph& graph) {
  const auto is_plain_3 = [](const WindowAxis& axis) { return axis.size == 3 && axis.stride == 1; };
  for (Node* node : graph.snapshot()) {
    const auto* conv = node->as<Conv>();
    if (conv == nullptr || node->inputs[0]->dtype != DType::u8 || conv->groups != 1 ||
        !std::ranges::all_of(conv->window.axes, is_plain_3) || !has_small_sums(*node)) {
      continue;
    }
    Conv marked = *conv;
    marked.small_sums = true;
    set_op(*node, std::move(marked));
  }
}

}  // namespace dwell::passes
