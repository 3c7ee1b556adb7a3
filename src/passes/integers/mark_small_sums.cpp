#include "ops/nn/conv.h"
#include "passes/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {

void mark_small_sums(Graph& graph) {
  for (Node* node : graph.snapshot()) {
    const auto* conv = node->as<Conv>();
    if (conv == nullptr || node->inputs[0]->dtype != DType::u8 || conv->groups != 1 ||
        !conv->window.is_plain_3x3() || !has_small_sums(*node)) {
      continue;
    }
    Conv marked = *conv;
    marked.small_sums = true;
    set_op(*node, std::move(marked));
  }
}

}  // namespace dwell::passes
