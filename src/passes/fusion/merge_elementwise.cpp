#include <algorithm>

#include "ops/math/elementwise.h"
#include "passes/arithmetic.h"
#include "passes/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

/// A gate on floats stays apart for the convolution behind it to take, unless that reads bytes.
bool can_merge(const Node* node, const Value& result) {
  return node != nullptr && node->as<Elementwise>() != nullptr &&
         (result.dtype == DType::u8 || !applies_gate(*node));
}

/// Whether broadcasting would repeat the steps that make `value` for each element of `result`.
bool is_enlarged(const Value& value, const Value& result) {
  return !std::ranges::equal(value.shape, result.shape,
                             [](int64_t from, int64_t to) { return from != 1 || to == 1; });
}

}  // namespace

void merge_elementwise(Graph& graph) {
  for (Node* node : graph.snapshot()) {
    if (!can_merge(node, *node->output())) continue;
    const Value* link = node->inputs[0];
    Node* first = link->producer;
    // A link in 8 bits is rounded, so it has to stay.
    if (link->dtype != DType::f32 || link->only_user() == nullptr) continue;
    if (!can_merge(first, *node->output()) || is_enlarged(*link, *node->output())) continue;

    const Operations later = operations_of(*node);
    const auto reads_link = [&](const Operation& operation) { return operation.operand == link; };
    if (std::ranges::any_of(later, reads_link)) continue;
    Operations operations = operations_of(*first);
    if (!can_join(operations.size(), later.size())) continue;
    operations.insert(operations.end(), later.begin(), later.end());
    take_sources(*node, *first);
    set_operations(*node, first->inputs[0], operations);
  }
}

}  // namespace dwell::passes
