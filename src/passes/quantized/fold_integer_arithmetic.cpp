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
  if (same_shape(*a, result) != same_shape(*b, result)) return same_shape(*b, result);
  return continues_chain(b) && !continues_chain(a);
}

struct Link {
  const Node* node;
  Instruction step;
  Value* running;
  Value* operand = nullptr;
};

/// The exact steps that lead to a value, the last first.
std::vector<Link> chain_behind(const Value* value) {
  std::vector<Link> chain;
  for (; continues_chain(value); value = chain.back().running) {
    const Node& node = *value->producer;
    Link& link = chain.emplace_back(Link{&node, *exact_step(&node), node.inputs[0]});
    if (!is_binary(link.step.function)) continue;
    link.operand = node.inputs[link.step.operand];
    if (prefers(link.operand, link.running, *value)) {
      std::swap(link.running, link.operand);
      link.step.swapped = !link.step.swapped && link.step.function != Function::add &&
                          link.step.function != Function::mul;
    }
  }
  return chain;
}

bool reads_bytes(const Link& link) {
  return bytes_behind(link.running) != nullptr ||
         (link.operand != nullptr && bytes_behind(link.operand) != nullptr);
}

/// Whether the step may be part of giving each channel its own range.
bool adjusts_channels(const Link& link) {
  if (link.operand == nullptr) return link.step.function == Function::round;
  return link.operand->constant && link.operand->constant->size() > 1;
}

void fold(Graph& graph, Node& quantize) {
  std::vector<Link> chain = chain_behind(quantize.inputs[0]);
  // Arithmetic on floats alone joins later, once the activations in it have been recognised.
  if (std::ranges::none_of(chain, reads_bytes)) {
    chain.erase(std::ranges::find_if_not(chain, adjusts_channels), chain.end());
  }
  if (chain.empty()) return;

  Elementwise op;
  op.output_quantization = quantize.output()->quantization;
  std::vector<Value*> inputs = {chain.back().running};
  std::vector<const Node*> covered;
  for (Link& link : chain) {
    if (link.operand != nullptr) {
      link.step.operand = static_cast<int>(inputs.size());
      inputs.push_back(link.operand);
    }
    op.program.push_back(link.step);
    covered.push_back(link.node);
  }
  std::ranges::reverse(op.program);
  std::ranges::reverse(covered);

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
    if (as_byte_quantize(*node) != nullptr) fold(graph, *node);
  }
}

}  // namespace dwell::passes
