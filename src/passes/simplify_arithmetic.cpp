#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/known.h"
#include "passes/arithmetic.h"
#include "passes/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

Operation affine(float scale, float shift) { return unary_step(Function::affine, scale, shift); }

bool is_power_of_two(float number) {
  int exponent = 0;
  return std::abs(std::frexp(number, &exponent)) == 0.5F;
}

/// The operand, if it is a finite constant that does not raise the rank of `x`.
std::optional<float> scalar_operand(const Operation& operation, const Value& x) {
  if (operation.operand == nullptr || operation.operand->rank() > x.rank()) return std::nullopt;
  const std::optional<float> scalar = known_scalar(*operation.operand);
  return scalar && std::isfinite(*scalar) ? scalar : std::nullopt;
}

/// The same step without an operand, where there is one.
Operation inline_scalar(const Operation& operation, float y, bool exact) {
  const bool swapped = operation.step.swapped;
  switch (operation.step.function) {
    case Function::add: return affine(1, y);
    case Function::sub: return swapped ? affine(-1, y) : affine(1, -y);
    case Function::mul: return affine(y, 0);
    case Function::min: return unary_step(Function::clamp, -kInfinity, y);
    case Function::max: return unary_step(Function::clamp, y, kInfinity);
    case Function::prelu: return swapped ? operation : unary_step(Function::leaky_relu, y);
    case Function::div:
      if (swapped || !std::isnormal(1 / y) || (exact && !is_power_of_two(y))) return operation;
      return affine(1 / y, 0);
    default: return operation;
  }
}

/// One step that does the work of two.
std::optional<Operation> combine(const Instruction& first, const Instruction& second, bool exact) {
  if (first.function != second.function) return std::nullopt;
  if (first.function == Function::clamp) {
    return unary_step(Function::clamp, apply(second, apply(first, -kInfinity)),
                      apply(second, apply(first, kInfinity)));
  }
  if (first.function != Function::affine) return std::nullopt;
  if (exact && (first.beta != 0 || second.alpha != 1)) return std::nullopt;
  const float scale = first.alpha * second.alpha;
  const float shift = first.beta * second.alpha + second.beta;
  if (!std::isnormal(scale) || !std::isfinite(shift)) return std::nullopt;
  return affine(scale, shift);
}

bool is_identity(const Instruction& step) {
  if (step.function == Function::affine) return step.alpha == 1 && step.beta == 0;
  return step.function == Function::clamp && step.alpha == -kInfinity && step.beta == kInfinity;
}

Operations simplified(const Operations& operations, const Value& x, bool exact) {
  Operations result;
  for (Operation operation : operations) {
    if (const auto y = scalar_operand(operation, x))
      operation = inline_scalar(operation, *y, exact);
    if (!result.empty()) {
      if (const auto both = combine(result.back().step, operation.step, exact)) {
        result.pop_back();
        operation = *both;
      }
    }
    if (!is_identity(operation.step)) result.push_back(operation);
  }
  return result;
}

/// Whether the node is a function of input 0 alone.
bool is_unary(const Node& node) {
  return std::all_of(node.inputs.begin() + 1, node.inputs.end(),
                     [](const Value* operand) { return known_scalar(*operand).has_value(); });
}

}  // namespace

void simplify_arithmetic(Graph& graph) {
  const auto exact = find_exact_nodes(graph);
  for (Node* node : graph.snapshot()) {
    if (!is_float_arithmetic(*node)) continue;
    Operations operations = operations_of(*node);
    if (node->inputs[0]->constant && !operations.empty() && operations[0].operand != nullptr) {
      swap_operands(*node);
      operations = operations_of(*node);
    }

    Value* x = node->inputs[0];
    if (Node* first = private_arithmetic(x);
        first != nullptr && is_unary(*first) && is_unary(*node) &&
        can_join(first->as<Elementwise>()->program.size(), operations.size())) {
      const Operations earlier = operations_of(*first);
      operations.insert(operations.begin(), earlier.begin(), earlier.end());
      take_sources(*node, *first);
      x = first->inputs[0];
    }

    operations = simplified(operations, *x, exact.contains(node));
    if (operations.empty()) {
      if (x->producer != nullptr) absorb_sources(*x->producer, *node);
      bypass(graph, *node, x);
    } else {
      set_operations(*node, x, operations);
    }
  }
}

}  // namespace dwell::passes
