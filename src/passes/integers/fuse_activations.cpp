#include <algorithm>
#include <initializer_list>

#include "ops/math/elementwise.h"
#include "ops/nn/conv.h"
#include "passes/arithmetic.h"
#include "passes/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

bool adds_residual(const Operation& operation, const Value& sum) {
  const Value* operand = operation.operand;
  return operation.is(Function::add) && operand != &sum && operand->dtype == DType::f32 &&
         !operand->constant && same_shape(*operand, sum) && made_by<Conv>(&sum)->groups == 1;
}

/// Whether the steps are a bias or a residual, a common activation, and a scale and zero point for
/// each channel. Any may be absent.
bool suits_finishing(std::span<const Operation> operations, const Value& sum, bool stores_bytes) {
  using enum Function;
  const int64_t channels = sum.shape[1];
  const auto take = [&](std::initializer_list<Function> functions) {
    if (operations.empty() || std::ranges::count(functions, operations[0].step.function) == 0)
      return false;
    const Operation& next = operations[0];
    if (next.operand != nullptr && (next.step.swapped || !channel_floats(*next.operand, channels)))
      return false;
    operations = operations.subspan(1);
    return true;
  };
  if (!operations.empty() && adds_residual(operations[0], sum)) {
    operations = operations.subspan(1);
  } else {
    take({add});
  }
  take({clamp, leaky_relu, prelu, hard_swish, silu, gelu});
  if (!operations.empty() && operations[0].is(affine) && operations[0].step.beta == 0) {
    return operations.size() == 1 && stores_bytes;
  }
  if (take({mul, div}) && take({round}) && !take({add})) return false;
  return operations.empty();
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
    if (!suits_finishing(operations, sum, node->output()->dtype == DType::u8)) continue;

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
