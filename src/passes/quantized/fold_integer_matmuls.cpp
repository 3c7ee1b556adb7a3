#include <cmath>

#include "ops/math/matmul.h"
#include "passes/quantized/conversions.h"
#include "passes/quantized/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {

void fold_integer_matmuls(Graph& graph) {
  for (Node* node : graph.snapshot()) {
    if (node->as<MatMul>() == nullptr) continue;
    Value* left = bytes_behind(node->inputs[0]);
    Value* right = bytes_behind(node->inputs[1]);
    if (left == nullptr || right == nullptr || left->rank() < 2 || right->rank() < 2) continue;
    Node* user = node->output()->only_user();
    const Quantize* quantize = user != nullptr ? as_byte_quantize(*user) : nullptr;
    MatMul product;
    if (quantize != nullptr) product.output_quantization = quantize->quantization;
    if (!std::isnormal(product.unit(*left, *right))) continue;
    Value* result = graph.add(product, {left, right}, node->sources, node);
    for (const Value* input : node->inputs) absorb_sources(*result->producer, *input->producer);
    supersede(graph, quantize != nullptr ? *user : *node, result);
  }
}

}  // namespace dwell::passes
