#include <cmath>

#include "ops/nn/softmax.h"
#include "passes/quantized/conversions.h"
#include "passes/quantized/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

/// The bytes that a softmax reads, if it does. A positive factor on the way, such as TFLite's beta,
/// joins their scale, and a shift makes no difference to the result.
Value* byte_logits(Graph& graph, Node& softmax) {
  const Value* logits = softmax.inputs[0];
  if (Value* bytes = bytes_behind(logits)) return bytes;
  const auto* op = made_by<Elementwise>(logits);
  if (op == nullptr || op->program.size() != 1 || op->program[0].function != Function::affine) {
    return nullptr;
  }
  Value* bytes = bytes_behind(logits->producer->inputs[0]);
  if (bytes == nullptr || !std::isfinite(op->program[0].beta)) return nullptr;
  Quantization scaled = bytes->quantization.value();
  scaled.scales[0] *= op->program[0].alpha;
  const bool is_usable = std::isnormal(scaled.scales[0]) && scaled.scales[0] > 0;
  return is_usable ? relabel(graph, bytes, scaled, softmax) : nullptr;
}

}  // namespace

void fold_integer_softmaxes(Graph& graph) {
  for (Node* node : graph.snapshot()) {
    Node* feeder = quantized_by(*node);
    const auto* softmax = feeder != nullptr ? feeder->as<Softmax>() : nullptr;
    if (softmax == nullptr || softmax->logarithm) continue;
    if (Value* bytes = byte_logits(graph, *feeder)) {
      Value* result = add_twin(graph, *feeder, feeder->op, {bytes});
      inherit_sources(*result->producer, *feeder->inputs[0]->producer);
      supersede(graph, *node, result);
    }
  }
}

}  // namespace dwell::passes
