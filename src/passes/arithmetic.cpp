#include "passes/arithmetic.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/tensors.h"
#include "ops/known.h"
#include "ops/math/elementwise.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

bool is_commutative(Function function) {
  return function == Function::add || function == Function::mul || function == Function::min ||
         function == Function::max;
}

}  // namespace

Operations operations_of(const Node& node) {
  Operations operations;
  for (Instruction step : program_of(node)) {
    const int operand = std::exchange(step.operand, -1);
    operations.push_back({step, is_binary(step.function) ? node.inputs[operand] : nullptr});
  }
  return operations;
}

Program to_program(const Operations& operations, std::vector<Value*>& inputs) {
  Program program;
  for (const auto& [step, operand] : operations) {
    program.push_back(step);
    if (operand == nullptr) continue;
    program.back().operand = static_cast<int>(inputs.size());
    inputs.push_back(operand);
  }
  return program;
}

void set_operations(Node& node, Value* x, const Operations& operations) {
  Elementwise op = *node.as<Elementwise>();
  std::vector<Value*> inputs = {x};
  op.program = to_program(operations, inputs);
  set_op(node, std::move(op));

  const std::vector<Value*> old_inputs = node.inputs;
  Graph::set_inputs(node, std::move(inputs));
  for (const Value* input : old_inputs) {
    if (input->producer != nullptr) Graph::remove(*input->producer);
  }
}

void swap_operands(Node& node) {
  Operations operations = operations_of(node);
  Instruction& first = operations[0].step;
  first.swapped = !first.swapped && !is_commutative(first.function);
  Value* x = std::exchange(operations[0].operand, node.inputs[0]);
  set_operations(node, x, operations);
}

std::optional<float> scalar_operand(const Operation& operation, const Value& x) {
  if (operation.operand == nullptr || operation.operand->rank() > x.rank()) return std::nullopt;
  const std::optional<float> scalar = known_scalar(*operation.operand);
  return scalar && std::isfinite(*scalar) ? scalar : std::nullopt;
}

Operation with_reciprocal(const Operation& operation, const Value& x) {
  if (!operation.is(Function::div) || operation.step.swapped) return operation;
  const std::optional<float> divisor = scalar_operand(operation, x);
  return divisor && std::isnormal(1 / *divisor) ? scaling_step(1 / *divisor) : operation;
}

bool is_float_arithmetic(const Node& node) {
  const auto is_f32 = [](const Value* value) { return value->dtype == DType::f32; };
  return node.as<Elementwise>() != nullptr && is_f32(node.output()) &&
         std::ranges::all_of(node.inputs, is_f32);
}

Node* private_arithmetic(const Value* value) {
  if (value->producer == nullptr || value->only_user() == nullptr) return nullptr;
  return is_float_arithmetic(*value->producer) ? value->producer : nullptr;
}

bool is_gate(const Value& value, const Value& image) {
  const auto is_one_pixel = [](const Shape& shape) { return shape[2] == 1 && shape[3] == 1; };
  return !value.constant && value.rank() == 4 && image.rank() == 4 && is_one_pixel(value.shape) &&
         !is_one_pixel(image.shape);
}

bool applies_gate(const Node& node) {
  return std::ranges::any_of(operations_of(node), [&](const Operation& operation) {
    return operation.is(Function::mul) && is_gate(*operation.operand, *node.output());
  });
}

bool is_channel_constant(const Value& value) {
  if (!value.constant || value.rank() > 4) return false;
  const int64_t channels = value.rank() >= 3 ? value.shape[value.rank() - 3] : 1;
  return std::cmp_equal(value.constant->size(), channels);
}

std::optional<std::vector<float>> channel_floats(const Value& value, int64_t channels) {
  if (value.dtype != DType::f32 || !is_channel_constant(value)) return std::nullopt;
  std::vector<float> elements = to_vector<float>(*value.constant);
  if (elements.size() == 1) return std::vector<float>(channels, elements[0]);
  if (std::ssize(elements) != channels) return std::nullopt;
  return elements;
}

bool has_constant_operands(const Node& node) {
  return std::ranges::all_of(operations_of(node), [](const Operation& operation) {
    return operation.operand == nullptr || is_channel_constant(*operation.operand);
  });
}

}  // namespace dwell::passes
