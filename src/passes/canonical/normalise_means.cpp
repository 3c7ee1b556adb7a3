#include <algorithm>

#include "ops/math/reduce.h"
#include "ops/nn/pool.h"
#include "ops/shape/reshape.h"
#include "passes/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

bool averages_whole_map(const Node& node) {
  const auto* pool = node.as<Pool>();
  if (pool == nullptr || pool->kind != Pool::Kind::average) return false;
  for (int index = 0; index < 2; ++index) {
    const WindowAxis& axis = pool->window.axes[index];
    const Value& x = *node.inputs[0];
    if (x.rank() != 4 || axis.size != x.shape[2 + index] || axis.dilation != 1) return false;
    if (axis.is_padded() || node.output()->shape[2 + index] != 1) return false;
  }
  return true;
}

bool reduces_whole_map(const Node& node) {
  const auto* reduce = node.as<Reduce>();
  if (reduce == nullptr || node.inputs[0]->rank() != 4) return false;
  Shape axes = reduce->axes;
  for (int64_t& axis : axes) axis = normalize_axis(axis, 4);
  std::ranges::sort(axes);
  return axes == Shape{2, 3};
}

}  // namespace

void normalise_means(Graph& graph) {
  for (Node* node : graph.snapshot()) {
    Reduce reduce;
    reduce.axes = {2, 3};
    if (averages_whole_map(*node)) {
      set_op(*node, reduce);
    } else if (reduces_whole_map(*node)) {
      reduce.kind = node->as<Reduce>()->kind;
      if (node->as<Reduce>()->keep_dims) {
        set_op(*node, reduce);
        continue;
      }
      Value* image = add_twin(graph, *node, std::make_shared<const Reduce>(reduce), node->inputs);
      supersede(graph, *node,
                add_move(graph, Reshape(Reshape::Rule::squeeze, reduce.axes), {image}, *node));
    }
  }
}

}  // namespace dwell::passes
