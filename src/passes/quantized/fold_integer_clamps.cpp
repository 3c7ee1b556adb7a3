#include "ops/nn/conv.h"
#include "passes/quantized/conversions.h"
#include "passes/quantized/list.h"
#include "passes/quantized/selection.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

/// The bounds of a Lookup from uint8 to uint8 that only clamps.
std::optional<ByteRange> clamp_range(const Node& node) {
  const auto* lookup = node.as<Lookup>();
  if (lookup == nullptr || lookup->output_type != DType::u8 || node.inputs[0]->dtype != DType::u8) {
    return std::nullopt;
  }
  const ByteRange range = {lookup->table.front(), lookup->table.back()};
  const bool clamps = range.low <= range.high && lookup->table == clamping_lookup(range).table &&
                      node.inputs[0]->quantization == node.output()->quantization;
  return clamps ? std::optional(range) : std::nullopt;
}

Instruction clamp_step(float low, float high) {
  return {.function = Function::clamp, .alpha = low, .beta = high};
}

/// Makes `node` keep its stored results within `range`, if it is able to.
bool restrict_results(Node& node, ByteRange range) {
  if (const auto* conv = node.as<Conv>(); conv != nullptr && conv->epilogue.empty()) {
    Conv clamped = *conv;
    clamped.epilogue = {clamp_step(static_cast<float>(range.low), static_cast<float>(range.high))};
    set_op(node, clamped);
    return true;
  }
  const auto* arithmetic = node.as<Elementwise>();
  if (arithmetic == nullptr) return false;
  const std::optional<Quantization>& parameters = arithmetic->output_quantization;
  if (!parameters) return false;
  Elementwise clamped = *arithmetic;
  clamped.program.push_back(
      clamp_step(real_value(range.low, *parameters), real_value(range.high, *parameters)));
  set_op(node, clamped);
  return true;
}

/// The node that computes the bytes of `x`, looking through selections, if nothing else sees them.
Node* sole_origin(const Value* x) {
  while (x->only_user() != nullptr && x->producer != nullptr) {
    Node& node = *x->producer;
    const bool passes_on = is_selection(node) && data_inputs(node).size() == 1 && !fill_of(node) &&
                           node.inputs[0]->quantization == x->quantization;
    if (!passes_on) return &node;
    x = node.inputs[0];
  }
  return nullptr;
}

}  // namespace

void fold_integer_clamps(Graph& graph) {
  for (Node* node : graph.snapshot()) {
    const std::optional<ByteRange> range = clamp_range(*node);
    if (!range) continue;
    Node* origin = sole_origin(node->inputs[0]);
    if (origin == nullptr || !restrict_results(*origin, *range)) continue;
    absorb_sources(*origin, *node);
    node->inputs[0]->name = node->output()->name;
    bypass(graph, *node, node->inputs[0]);
  }
}

}  // namespace dwell::passes
