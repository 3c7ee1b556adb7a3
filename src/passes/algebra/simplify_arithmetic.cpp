#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/known.h"
#include "ops/math/elementwise.h"
#include "passes/arithmetic.h"
#include "passes/exactness.h"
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

/// The same step without an operand, where there is one that gives the same bits.
Operation inline_scalar(const Operation& operation, const Value& x) {
  const std::optional<float> y = scalar_operand(operation, x);
  if (!y) return operation;
  const bool swapped = operation.step.swapped;
  switch (operation.step.function) {
    case Function::add: return affine(1, *y);
    case Function::sub: return swapped ? affine(-1, *y) : affine(1, -*y);
    case Function::mul: return scaling_step(*y);
    case Function::min: return unary_step(Function::clamp, -kInfinity, *y);
    case Function::max: return unary_step(Function::clamp, *y, kInfinity);
    case Function::prelu: return swapped ? operation : unary_step(Function::leaky_relu, *y);
    default: return is_power_of_two(*y) ? with_reciprocal(operation, x) : operation;
  }
}

/// One step that does the work of two.
std::optional<Operation> combine(const Instruction& first, const Instruction& second, bool exact) {
  if (first.function != second.function) return std::nullopt;
  if (first.function == Function::clamp) {
    return unary_step(Function::clamp, apply(second, apply(first, -kInfinity)),
                      apply(second, apply(first, kInfinity)));
  }
  // A shift stays where it is: it may cancel most of x, whose other digits a product would round.
  if (first.function != Function::affine || first.beta != 0) return std::nullopt;
  const float scale = first.alpha * second.alpha;
  // Factors that cancel are what a recognised activation leaves behind.
  const bool is_harmless =
      is_power_of_two(first.alpha) || is_power_of_two(second.alpha) || scale == 1;
  if (!std::isnormal(scale) || (exact ? second.alpha != 1 : !is_harmless)) return std::nullopt;
  return affine(scale, second.beta);
}

bool is_identity(const Instruction& step) {
  if (step.function == Function::affine) return step.alpha == 1 && step.beta == 0;
  return step.function == Function::clamp && step.alpha == -kInfinity && step.beta == kInfinity;
}

Operations simplified(const Operations& operations, const Value& x, bool exact) {
  Operations result;
  for (Operation operation : operations) {
    operation = inline_scalar(operation, x);
    if (!result.empty()) {
      const Instruction& last = result.back().step;
      const bool undoes = !exact && scalar_operand(operation, x) == last.alpha;
      if (const auto both =
              combine(last, (undoes ? with_reciprocal(operation, x) : operation).step, exact)) {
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
    const bool is_exact_node = exact.contains(node) || exact.contains(x->producer);
    if (Node* first = private_arithmetic(x);
        first != nullptr && is_unary(*first) && is_unary(*node) &&
        can_join(first->as<Elementwise>()->program.size(), operations.size())) {
      const Operations earlier = operations_of(*first);
      operations.insert(operations.begin(), earlier.begin(), earlier.end());
      take_sources(*node, *first);
      x = first->inputs[0];
    }

    operations = simplified(operations, *x, is_exact_node);
    if (operations.empty()) {
      if (x->producer != nullptr) absorb_sources(*x->producer, *node);
      bypass(graph, *node, x);
    } else {
      set_operations(*node, x, operations);
    }
  }
}

}  // namespace dwell::passes
