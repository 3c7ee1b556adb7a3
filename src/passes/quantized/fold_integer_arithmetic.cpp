#include <algorithm>
#include <utility>

#include "passes/quantized/conversions.h"
#include "passes/quantized/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

/// The step of a node that is one exact function of floats, as importers write them, or null.
const Instruction* exact_step(const Node* node) {
  const auto* op = node != nullptr ? node->as<Elementwise>() : nullptr;
  if (op == nullptr || op->program.size() != 1 || node->output()->dtype != DType::f32) {
    return nullptr;
  }
  return is_exact(op->program[0].function) ? op->program.data() : nullptr;
}

bool continues_chain(const Value* value) {
  return value->users.size() == 1 && exact_step(value->producer) != nullptr;
}

/// Whether a binary node's running value should be `b` and not `a`. Kernels stream the running
/// value and broadcast the operands.
bool prefers(const Value* b, const Value* a, const Value& result) {
  if (continues_chain(a) || continues_chain(b)) return !continues_chain(a);
  return !same_shape(*a, result) && same_shape(*b, result);
}

void fold(Graph& graph, Node& quantize) {
  Elementwise op;
  op.output_quantization = quantize.output()->quantization;
  std::vector<Value*> inputs = {nullptr};
  std::vector<const Node*> covered;
  Value* running = quantize.inputs[0];
  while (continues_chain(running)) {
    const Node& node = *running->producer;
    Instruction step = *exact_step(&node);
    running = node.inputs[0];
    if (is_binary(step.function)) {
      Value* operand = node.inputs[step.operand];
      if (prefers(operand, running, *node.output())) {
        std::swap(running, operand);
        step.swapped =
            !step.swapped && step.function != Function::add && step.function != Function::mul;
      }
      step.operand = static_cast<int>(inputs.size());
      inputs.push_back(operand);
    }
    op.program.insert(op.program.begin(), step);
    covered.insert(covered.begin(), &node);
  }
  inputs[0] = running;

  for (Value*& input : inputs) {
    // Constants become floats, so that only activations are converted at run time.
    Value* bytes = bytes_behind(input);
    if (made_by<Dequantize>(input) != nullptr) covered.push_back(input->producer);
    if (const std::optional<Tensor> elements = real_constant(*input)) {
      input = graph.add_constant(*elements);
    } else if (bytes != nullptr) {
      input = bytes;
    }
  }
  const auto is_float_input = [](const Value* x) { return x->dtype == DType::f32 && !x->constant; };
  op.divides =
      must_divide(op.output_quantization.value(), std::ranges::none_of(inputs, is_float_input));
  Value* result = graph.add(op, inputs, {}, &quantize);
  for (const Node* node : covered) absorb_sources(*result->producer, *node);
  supersede(graph, quantize, result);
}

}  // namespace

void fold_integer_arithmetic(Graph& graph) {
  for (Node* node : graph.snapshot()) {
    if (as_byte_quantize(*node) != nullptr && continues_chain(node->inputs[0])) fold(graph, *node);
  }
}

}  // namespace dwell::passes
