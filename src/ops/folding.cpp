#include "ops/folding.h"

#include <algorithm>
#include <utility>

#include "base/limits.h"
#include "ops/shape/gather.h"
#include "ops/shape/reshape.h"
#include "ops/shape/slice.h"

namespace dwell {
namespace {

thread_local bool is_folding = false;

struct FoldingScope {
  bool outer = std::exchange(is_folding, true);
  ~FoldingScope() { is_folding = outer; }
};

/// A reduction reads far more than it writes.
double steps_of(const Node& node) {
  double steps = node.op->work(node);
  const bool picks =
      node.as<ShapeOf>() != nullptr || node.as<Slice>() != nullptr || node.as<Gather>() != nullptr;
  if (picks) return steps;
  for (const Value* input : node.inputs) {
    if (input == nullptr) continue;
    steps = std::max(steps, static_cast<double>(spanned_elements(input->shape)));
  }
  return steps;
}

}  // namespace

bool has_constant_inputs(const Node& node) {
  return std::ranges::all_of(
      node.inputs, [](const Value* input) { return input == nullptr || input->constant; });
}

bool is_left_to_run(const Node& node) {
  const double work = node.op->work(node);
  return work > node.op->Op::work(node) && !MemoryLimit::can_spare_folding(work);
}

void count_folding(double multiply_adds) {
  if (is_folding) MemoryLimit::claim_folding(multiply_adds);
}

std::vector<Tensor> folded_outputs(const Node& node) {
  const FoldingScope scope;
  return interpreted_outputs(node);
}

std::vector<Tensor> interpreted_outputs(const Node& node) {
  count_folding(steps_of(node));
  std::vector<Tensor> inputs;
  inputs.reserve(node.inputs.size());
  for (const Value* input : node.inputs) {
    inputs.push_back(input != nullptr && input->constant ? input->constant_elements() : Tensor());
  }
  return node.op->evaluate(node, inputs);
}

}  // namespace dwell
