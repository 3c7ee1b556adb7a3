#include <numeric>

#include "ops/known.h"
#include "ops/shape/pad.h"
#include "ops/shape/reshape.h"
#include "passes/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {

void pad_as_images(Graph& graph) {
  for (Node* node : graph.snapshot()) {
    if (node->as<Pad>() == nullptr) continue;
    Value* x = node->inputs[0];
    std::optional<Shape> pads = known_integers(*node->inputs[1]);
    // A list is most likely one of sizes, whose elements later nodes follow.
    if (x->rank() < 2 || x->rank() >= 4 || !is_per_tensor(*x) || !pads || !is_static(*pads))
      continue;
    Shape leading(4 - x->rank());
    std::iota(leading.begin(), leading.end(), 0);
    for (const int place : {x->rank(), 0}) pads->insert(pads->begin() + place, leading.size(), 0);
    Value* image = add_move(graph, Reshape(Reshape::Rule::unsqueeze, leading), {x}, *node);
    image = add_twin(graph, *node, node->op, {image, add_integers(graph, *pads)});
    node->sources.clear();
    supersede(graph, *node,
              add_move(graph, Reshape(Reshape::Rule::squeeze, leading), {image}, *node));
  }
}

}  // namespace dwell::passes
