#include "plan/batches.h"

#include <algorithm>
#include <unordered_set>

#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "ops/nn/conv.h"
#include "ops/nn/pool.h"
#include "ops/nn/resize.h"
#include "ops/nn/softmax.h"
#include "ops/shape/concat.h"
#include "ops/shape/gather.h"
#include "ops/shape/reshape.h"
#include "ops/shape/slice.h"

namespace dwell {
namespace {

using Values = std::unordered_set<const Value*>;

bool leads_with(const Value& value, int64_t batch) {
  return value.rank() > 0 && value.shape[0] == batch && std::ranges::count(value.shape, batch) == 1;
}

/// For a node whose output still leads with the batch, which rules out most ways to mix images.
bool keeps_images_apart(const Node& node, const Values& batched) {
  const Value& output = *node.output();
  if (node.as<Reshape>() != nullptr) {
    // The target may be computed from the batch size, so nothing else may depend on it.
    const Value* target = node.input(1);
    return target == nullptr || target->constant || is_static(std::span(output.shape).subspan(1));
  }
  const auto* softmax = node.as<Softmax>();
  const bool is_known =
      softmax != nullptr ? normalize_axis(softmax->axis, output.rank()) != 0
                         : node.as<Conv>() != nullptr || node.as<Elementwise>() != nullptr ||
                               node.as<Lookup>() != nullptr || node.as<Pool>() != nullptr ||
                               node.as<Reduce>() != nullptr || node.as<ArgExtreme>() != nullptr ||
                               node.as<Resize>() != nullptr || node.as<Transpose>() != nullptr ||
                               node.as<Concat>() != nullptr || node.as<Slice>() != nullptr ||
                               node.as<Gather>() != nullptr;
  const auto is_apart = [&](const Value* input) {
    if (input == nullptr) return true;
    if (batched.contains(input)) return input == node.inputs[0] || input->rank() == output.rank();
    return input->constant.has_value();
  };
  return is_known && batched.contains(node.inputs[0]) && std::ranges::all_of(node.inputs, is_apart);
}

}  // namespace

bool splits_by_image(const Graph& graph) {
  if (graph.inputs().empty() || graph.inputs()[0]->rank() == 0) return false;
  const int64_t batch = graph.inputs()[0]->shape[0];
  if (!is_free(batch)) return false;
  Values batched;
  for (const Value* input : graph.inputs()) {
    if (!leads_with(*input, batch)) return false;
    batched.insert(input);
  }
  for (const Node& node : graph.nodes()) {
    const bool reads_images =
        node.as<ShapeOf>() == nullptr && std::ranges::any_of(node.inputs, [&](const Value* input) {
          return batched.contains(input);
        });
    if (!reads_images) continue;
    if (!leads_with(*node.output(), batch) || !keeps_images_apart(node, batched)) return false;
    batched.insert(node.output());
  }
  return std::ranges::all_of(graph.outputs(),
                             [&](const Output& output) { return batched.contains(output.value); });
}

}  // namespace dwell
