#include "passes/layout/channel_subsets.h"

#include <utility>

#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "ops/nn/pool.h"
#include "ops/nn/resize.h"
#include "passes/arithmetic.h"
#include "passes/rewrite.h"
#include "passes/weights.h"

namespace dwell::passes {

bool mixes_channels(const Node& node) {
  const Conv* conv = as_constant_conv(node);
  return conv != nullptr && conv->groups == 1;
}

bool keeps_channels_apart(const Node& node) {
  const Value& x = *node.inputs[0];
  if (!is_image(*node.output()) || node.output()->shape[1] != x.shape[1]) return false;
  if (const Conv* conv = as_constant_conv(node)) {
    return conv->groups == x.shape[1] && has_constant_operands(node);
  }
  if (node.as<Elementwise>() != nullptr) return has_constant_operands(node);
  if (const auto* reduce = node.as<Reduce>()) return reduce->axes == Shape{2, 3};
  if (node.as<Resize>() != nullptr) return node.inputs[1]->constant.has_value();
  return node.as<Pool>() != nullptr;
}

Value* add_channels_of(Graph& graph, Node& node, Value* x, std::span<const int64_t> channels) {
  std::shared_ptr<const Op> op = node.op;
  std::vector<Value*> inputs = node.inputs;
  inputs[0] = x;
  if (node.as<Resize>() != nullptr) {
    inputs[1] = resize_parameters(graph, node, std::ssize(channels));
    return add_twin(graph, node, std::move(op), std::move(inputs));
  }

  const auto* conv = node.as<Conv>();
  for (size_t index = 1; index < inputs.size(); ++index) {
    const Value* constant = inputs[index];
    if (constant == nullptr) continue;
    if (conv != nullptr && index <= Conv::kBias) {
      inputs[index] = take_indices(graph, *constant, 0, channels);
    } else if (constant->constant.value().size() > 1) {
      inputs[index] = take_indices(graph, *constant, constant->rank() - 3, channels);
    }
  }
  if (conv != nullptr && conv->groups > 1) {
    Conv narrower = *conv;
    narrower.groups = std::ssize(channels);
    op = std::make_shared<const Conv>(std::move(narrower));
  }
  return add_twin(graph, node, std::move(op), std::move(inputs));
}

}  // namespace dwell::passes
