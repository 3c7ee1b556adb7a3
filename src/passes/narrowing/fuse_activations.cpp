#include <algorithm>
#include <array>

#include "ops/math/elementwise.h"
#include "ops/nn/conv.h"
#include "passes/arithmetic.h"
#include "passes/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

/// Whether the steps are a bias for each channel, then a common activation. Either may be absent.
bool is_bias_and_activation(std::span<const Operation> operations, int64_t channels) {
  const auto is_per_channel = [&](const Operation& operation) {
    return channel_floats(*operation.operand, channels).has_value();
  };
  if (!operations.empty() && operations[0].is(Function::add) && is_per_channel(operations[0])) {
    operations = operations.subspan(1);
  }
  if (operations.size() != 1) return operations.empty();
  const Operation& last = operations[0];
  if (last.is(Function::prelu)) return !last.step.swapped && is_per_channel(last);
  using enum Function;
  return std::ranges::count(std::array{clamp, leaky_relu, hard_swish, silu, gelu},
                            last.step.function) > 0;
}

}  // namespace

void fuse_activations(Graph& graph) {
  for (Node* node : graph.snapshot()) {
    const auto* elementwise = node->as<Elementwise>();
    if (elementwise == nullptr) continue;
    const Value& sum = *node->inputs[0];
    const auto* producer = made_by<Conv>(&sum);
    if (producer == nullptr || !producer->dequantizes || !producer->epilogue.empty() ||
        sum.dtype != DType::f32 || sum.only_user() == nullptr || !is_image(sum)) {
      continue;
    }
    const Operations operations = operations_of(*node);
    if (!is_bias_and_activation(operations, sum.shape[1])) continue;

    const Node& old = *sum.producer;
    Conv conv = *producer;
    std::vector<Value*> inputs = old.inputs;
    inputs.resize(std::max<size_t>(inputs.size(), Conv::kBias + 1));
    conv.epilogue = to_program(operations, inputs);
    conv.output_quantization = elementwise->output_quantization;
    conv.divides = elementwise->divides;
    Value* fused = graph.add(std::move(conv), std::move(inputs), old.sources, node);
    node->note = old.note;
    supersede(graph, *node, fused);
  }
}

}  // namespace dwell::passes
