#include "ops/math/reduce.h"
#include "ops/nn/pool.h"
#include "ops/nn/resize.h"
#include "passes/quantized/conversions.h"
#include "passes/quantized/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

bool is_average(const Node& node) {
  if (const auto* pool = node.as<Pool>()) return pool->kind == Pool::Kind::average;
  const auto* reduce = node.as<Reduce>();
  return reduce != nullptr && reduce->kind == Reduce::Kind::mean;
}

Value* add_on_bytes(Graph& graph, Node& node) {
  std::vector<Value*> inputs = node.inputs;
  inputs[0] = bytes_behind(inputs[0]);
  Value* result = add_twin(graph, node, node.op, inputs);
  absorb_sources(*result->producer, *node.inputs[0]->producer);
  return result;
}

/// An integer Resize keeps the input's parameters, so a change of scale stays behind it.
void fold_resize(Graph& graph, Node& resize, Node& quantize) {
  const Quantization& input = bytes_behind(resize.inputs[0])->quantization.value();
  // Rounding to the input's steps first may then cost one step of the output, but not two.
  if (input.scales[0] > 2 * quantize.as<Quantize>()->quantization.scales[0]) {
    resize.note = "its output has a much finer scale than its input";
    return;
  }
  Value* blended = add_on_bytes(graph, resize);
  blended->quantization = input;
  Graph::set_input(quantize, 0, graph.add(Dequantize(input), {blended}, {}, &quantize));
}

}  // namespace

void fold_integer_averages(Graph& graph) {
  for (Node* node : graph.snapshot()) {
    Node* feeder = quantized_by(*node);
    if (feeder == nullptr || bytes_behind(feeder->inputs[0]) == nullptr) continue;
    if (is_average(*feeder)) {
      supersede(graph, *node, add_on_bytes(graph, *feeder));
    } else if (feeder->as<Resize>() != nullptr) {
      fold_resize(graph, *feeder, *node);
    }
  }
}

}  // namespace dwell::passes
