#include "ops/nn/layer_norm.h"
#include "passes/quantized/conversions.h"
#include "passes/quantized/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {

void fold_integer_norms(Graph& graph) {
  for (Node* node : graph.snapshot()) {
    Node* norm = quantized_by(*node);
    if (norm == nullptr || norm->as<LayerNorm>() == nullptr) continue;
    std::vector<Value*> inputs = norm->inputs;
    inputs[0] = bytes_behind(inputs[0]);
    if (inputs[0] == nullptr || !inputs[0]->has_shape) continue;
    const auto row = norm->as<LayerNorm>()->row_of(inputs[0]->shape);
    if (!is_static(row) || element_count(row) > LayerNorm::kLongestByteRow) continue;
    Value* result = add_twin(graph, *norm, norm->op, std::move(inputs));
    inherit_sources(*result->producer, *norm->inputs[0]->producer);
    supersede(graph, *node, result);
  }
}

}  // namespace dwell::passes
