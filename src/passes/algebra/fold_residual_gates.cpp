#include "ops/math/elementwise.h"
#include "passes/arithmetic.h"
#include "passes/exactness.h"
#include "passes/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

/// The gate of a `product` that is x * gate and has no other use, or null.
Value* gate_of(const Value* product, const Value* x) {
  const Node* node = private_arithmetic(product);
  if (node == nullptr) return nullptr;
  const Operations operations = operations_of(*node);
  if (operations.size() != 1 || !operations[0].is(Function::mul)) return nullptr;
  if (node->inputs[0] != x && operations[0].operand != x) return nullptr;
  Value* other = node->inputs[0] == x ? operations[0].operand : node->inputs[0];
  return is_gate(*other, *x) ? other : nullptr;
}

}  // namespace

void fold_residual_gates(Graph& graph) {
  const auto exact = find_exact_nodes(graph);
  for (Node* node : graph.snapshot()) {
    if (!is_float_arithmetic(*node) || exact.contains(node)) continue;
    Operations operations = operations_of(*node);
    if (operations.empty() || !operations[0].is(Function::add)) continue;

    Value* x = node->inputs[0];
    Value* product = operations[0].operand;
    if (gate_of(product, x) == nullptr) std::swap(x, product);
    Value* gate = gate_of(product, x);
    if (gate == nullptr) continue;

    inherit_sources(*node, *product->producer);
    operations[0] = {{.function = Function::mul},
                     graph.add(unary(Function::affine, 1, 1), {gate}, {}, node)};
    set_operations(*node, x, operations);
  }
}

}  // namespace dwell::passes
