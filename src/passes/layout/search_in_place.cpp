// Dynamic quantization takes the range of every layer's result. Kernels reduce a planar tensor, and
// a layer writes its channels last, which for an extreme of all the elements does as well.
#include <unordered_set>

#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "ops/nn/conv.h"
#include "ops/shape/reshape.h"
#include "passes/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {

void search_in_place(Graph& graph) {
  std::unordered_set<const Value*> channels_last;
  for (Node* node : graph.snapshot()) {
    const bool follows_layer = channels_last.contains(node->input(0));
    if (node->as<Conv>() != nullptr ||
        (follows_layer && node->as<Elementwise>() != nullptr && is_image(*node->output()))) {
      channels_last.insert(node->output());
    }
    const auto* reduce = node->as<Reduce>();
    if (reduce != nullptr && follows_layer && (reduce->axes.empty() || reduce->axes.size() == 4) &&
        (reduce->kind == Reduce::Kind::max || reduce->kind == Reduce::Kind::min) &&
        is_per_tensor(*node->inputs[0])) {
      Graph::set_input(*node, 0,
                       add_move(graph, Transpose({0, 2, 3, 1}), {node->inputs[0]}, *node));
    }
  }
}

}  // namespace dwell::passes
