#include "graph/tensors.h"
#include "ops/control/branch.h"
#include "ops/math/quantize.h"
#include "passes/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

/// The value as a tensor, if inference has found all its elements.
std::optional<Tensor> inferred_constant(const Value& value) {
  if (!value.elements || !is_static(*value.elements)) return std::nullopt;
  if (!value.has_shape || !is_static(value.shape)) return std::nullopt;
  return visit_type(value.dtype, [&]<class T>(T) {
    Tensor tensor(value.dtype, value.shape);
    std::ranges::transform(*value.elements, tensor.elements<T>().begin(),
                           [](int64_t element) { return static_cast<T>(element); });
    return tensor;
  });
}

void propagate(Graph& graph, const std::vector<Node*>& nodes, bool dequantize) {
  for (Node* node : nodes) {
    if (!node->op) continue;
    if (is_settled_branch(*node)) {
      propagate(graph, inline_branch(graph, *node), dequantize);
      continue;
    }
    // An input that has just become a constant may settle this node's shape.
    Graph::infer(*node);
    if (std::optional<Tensor> known = inferred_constant(*node->output())) {
      supersede(graph, *node, graph.add_constant(std::move(*known)));
    } else if (dequantize || node->as<Dequantize>() == nullptr) {
      fold_if_constant(graph, *node);
    }
  }
}

}  // namespace

void propagate_constants(Graph& graph) { propagate(graph, graph.snapshot(), false); }
void expand_constants(Graph& graph) { propagate(graph, graph.snapshot(), true); }

}  // namespace dwell::passes
