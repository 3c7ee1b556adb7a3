#include <algorithm>
#include <unordered_set>

#include "ops/known.h"
#include "ops/nn/conv.h"
#include "passes/arithmetic.h"
#include "passes/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

bool suits_epilogue(const Operation& operation, const Value& sum) {
  const Value* operand = operation.operand;
  if (operand == nullptr) return true;
  if (operand == &sum || !is_image(sum)) return false;
  return same_shape(*operand, sum) || channel_floats(*operand, sum.shape[1]).has_value();
}

/// Adds a shortcut without the zero channels that a Pad appends to it.
void look_through_channel_pad(Node& node, Operation& operation) {
  if (!operation.is(Function::add) || operation.operand->producer == nullptr) return;
  const Node& pad = *operation.operand->producer;
  const std::optional<Shape> pads = zero_pads(pad);
  if (!pads || (*pads)[5] == 0 || std::ranges::count(*pads, 0) != 7) return;
  operation.operand = pad.inputs[0];
  operation.step.zero_extended = true;
  absorb_sources(node, pad);
}

}  // namespace

void fuse_epilogues(Graph& graph) {
  const std::vector<const Node*> at_first = varying_nodes(graph);
  std::unordered_set<const Node*> varying(at_first.begin(), at_first.end());
  for (Node* node : graph.snapshot()) {
    if (!is_float_arithmetic(*node)) continue;
    const Value& sum = *node->inputs[0];
    const auto* producer = made_by<Conv>(&sum);
    if (producer == nullptr || producer->dequantizes || sum.only_user() == nullptr) continue;
    // A layer on what follows from shapes is computed once for each plan, if it stays apart.
    const bool varies = varying.contains(node);
    if (varies && !varying.contains(sum.producer)) continue;
    Operations operations = operations_of(*node);
    if (!can_join(producer->epilogue.size(), operations.size())) continue;
    const auto suits = [&](const Operation& operation) { return suits_epilogue(operation, sum); };
    if (!std::ranges::all_of(operations, suits)) continue;
    for (Operation& operation : operations) look_through_channel_pad(*node, operation);

    // The convolution moves down to this node, where every operand has been computed.
    const Node& old = *sum.producer;
    Conv conv = *producer;
    std::vector<Value*> inputs = old.inputs;
    inputs.resize(std::max<size_t>(inputs.size(), Conv::kBias + 1));
    const Program more = to_program(operations, inputs);
    conv.epilogue.insert(conv.epilogue.end(), more.begin(), more.end());
    Value* fused = graph.add(std::move(conv), std::move(inputs), old.sources, node);
    if (varies) varying.insert(fused->producer);
    fused->producer->note = old.note;
    // Later nodes compare their operands with this shape, so it keeps its free sizes.
    fused->shape = sum.shape;
    supersede(graph, *node, fused);
  }
}

}  // namespace dwell::passes
