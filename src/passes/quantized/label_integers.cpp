#include <ranges>

#include "graph/tensors.h"
#include "passes/quantized/conversions.h"
#include "passes/quantized/list.h"
#include "passes/quantized/selection.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

/// Equal parameters compare equal in this form.
Quantization canonical(Quantization quantization, const Value& stored) {
  if (is_per_tensor(quantization)) {
    quantization.axis = 0;
  } else if (stored.has_shape) {
    quantization.axis = normalize_axis(quantization.axis, stored.shape.size());
  }
  return quantization;
}

void label_conversion(Node& node) {
  if (const auto* quantize = node.as<Quantize>()) {
    node.output()->quantization = canonical(quantize->quantization, *node.output());
    set_op(node, Quantize(*node.output()->quantization, quantize->to));
  } else if (const auto* dequantize = node.as<Dequantize>()) {
    Value& stored = *node.inputs[0];
    const Quantization parameters = canonical(dequantize->quantization, stored);
    if (is_8bit(stored.dtype)) {
      stored.quantization = canonical(stored.quantization.value_or(parameters), stored);
    }
    set_op(node, Dequantize(parameters));
  }
}

void pass_label(const Value& from, Value& to) {
  const bool has_one_scale = from.quantization && is_per_tensor(*from.quantization);
  if (has_one_scale && !to.quantization) to.quantization = from.quantization;
}

}  // namespace

void label_integers(Graph& graph) {
  const std::vector<Node*> nodes = graph.snapshot();
  for (Node* node : nodes) label_conversion(*node);
  for (const Node* node : std::views::reverse(nodes)) {
    if (!is_selection(*node)) continue;
    for (Value* input : data_inputs(*node)) pass_label(*node->output(), *input);
  }
  for (Node* node : nodes) {
    if (is_selection(*node)) pass_label(*node->inputs[0], *node->output());
    // Nothing stops a file from reading the same bytes under other parameters.
    const auto* dequantize = node->as<Dequantize>();
    if (dequantize != nullptr && is_8bit(node->inputs[0]->dtype)) {
      Graph::set_input(*node, 0, relabel(graph, node->inputs[0], dequantize->quantization, *node));
    }
  }
}

}  // namespace dwell::passes
