// Where every user of a result skips the same pixels, those are never computed. The walk goes
// from the outputs up, and a strided 1x1 pool carries the stride from a node to its producers.
#include <algorithm>
#include <limits>
#include <ranges>

#include "ops/nn/pool.h"
#include "passes/list.h"
#include "passes/rewrite.h"
#include "passes/weights.h"

namespace dwell::passes {
namespace {

using Strides = std::array<int64_t, 2>;
constexpr Strides kEveryPixel = {1, 1};

Strides strides_of(const Window& window) { return {window.axes[0].stride, window.axes[1].stride}; }

Strides pool_strides(const Node& node) {
  const auto* pool = node.as<Pool>();
  if (pool == nullptr || node.inputs[0]->quantization != node.output()->quantization) {
    return kEveryPixel;
  }
  const bool only_picks = std::ranges::all_of(pool->window.axes, [](const WindowAxis& axis) {
    return axis.size == 1 && !axis.is_padded();
  });
  return only_picks ? strides_of(pool->window) : kEveryPixel;
}

Strides slice_strides(const Node& node) {
  const Shape& shape = node.inputs[0]->shape;
  const auto ranges = Slice::ranges(node);
  if (!ranges || !is_whole((*ranges)[0], shape[0]) || !is_whole((*ranges)[1], shape[1])) {
    return kEveryPixel;
  }
  Strides strides = kEveryPixel;
  for (int index = 0; index < 2; ++index) {
    const auto [begin, count, step] = (*ranges)[2 + index];
    const int64_t size = shape[2 + index];
    if (is_whole({begin, count, step}, size)) continue;
    if (is_free(size) || begin != 0 || step < 1 || step > size || count != ceil_div(size, step)) {
      return kEveryPixel;
    }
    strides[index] = step;
  }
  return strides;
}

/// The steps between the pixels of `value` that `user` reads, starting from the first.
Strides read_strides(const Node& user, const Value* value) {
  if (user.inputs[0] != value || std::ranges::count(user.inputs, value) > 1) return kEveryPixel;
  if (const auto* conv = user.as<Conv>()) {
    return is_unpadded_1x1(*conv) ? strides_of(conv->window) : kEveryPixel;
  }
  return user.as<Slice>() != nullptr ? slice_strides(user) : pool_strides(user);
}

Strides common_strides(const Value* value) {
  if (value->is_output || value->users.empty() || value->rank() != 4) return kEveryPixel;
  const Strides strides = read_strides(*value->users[0], value);
  const auto agrees = [&](const Node* user) { return read_strides(*user, value) == strides; };
  return std::ranges::all_of(value->users, agrees) ? strides : kEveryPixel;
}

bool stride_conv(Node& node, Strides strides) {
  std::optional<WindowAxes> axes = explicit_window(node);
  if (!axes || node.inputs.size() > Conv::kBias + 1) return false;
  for (int index = 0; index < 2; ++index) (*axes)[index].stride *= strides[index];
  Conv conv = *node.as<Conv>();
  conv.window = {.axes = *axes};
  set_op(node, std::move(conv));
  return true;
}

bool has_pixels(const Value* value) {
  const auto last_axes = std::views::reverse(value->shape) | std::views::take(2);
  return std::ranges::any_of(last_axes, [](int64_t size) { return size != 1; });
}

bool stride_elementwise(Graph& graph, Node& node, Strides strides) {
  const auto can_pool = [](const Value* input) {
    if (!has_pixels(input)) return input->has_shape;
    return input->rank() == 4 && (input->dtype == DType::f32 || input->dtype == DType::u8);
  };
  if (!std::ranges::all_of(node.inputs, can_pool)) return false;
  Pool pool;
  for (int index = 0; index < 2; ++index) pool.window.axes[index].stride = strides[index];
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    Value* input = node.inputs[index];
    if (has_pixels(input)) Graph::set_input(node, index, add_move(graph, pool, {input}, node));
  }
  return true;
}

bool take_strides(Graph& graph, Node& node, Strides strides) {
  if (node.as<Conv>() != nullptr) return stride_conv(node, strides);
  return is_elementwise(node) && stride_elementwise(graph, node, strides);
}

void drop_strides(Graph& graph, Node& user) {
  if (const auto* strided = user.as<Conv>()) {
    Conv conv = *strided;
    conv.window = {};
    set_op(user, std::move(conv));
  } else {
    absorb_sources(*user.inputs[0]->producer, user);
    bypass(graph, user, user.inputs[0]);
  }
}

/// A Slice is a view, where a pool would be a step.
void pool_to_slice(Graph& graph, Node& pool, Strides strides) {
  constexpr int64_t kEnd = std::numeric_limits<int64_t>::max();
  const std::vector<Value*> inputs = {
      pool.inputs[0], add_integers(graph, {0, 0}), add_integers(graph, {kEnd, kEnd}),
      add_integers(graph, {2, 3}), add_integers(graph, {strides[0], strides[1]})};
  supersede(graph, pool, add_move(graph, Slice(), inputs, pool));
}

}  // namespace

void hoist_strides(Graph& graph) {
  const std::vector<Node*> nodes = graph.snapshot();
  for (Node* node : std::views::reverse(nodes)) {
    if (!node->op) continue;
    const Strides strides = common_strides(node->output());
    if (strides == kEveryPixel || !take_strides(graph, *node, strides)) continue;
    for (Node* user : std::vector<Node*>(node->output()->users)) drop_strides(graph, *user);
  }
  graph.infer();
  for (Node* node : graph.snapshot()) {
    const Strides strides = pool_strides(*node);
    if (strides != kEveryPixel) pool_to_slice(graph, *node, strides);
  }
}

}  // namespace dwell::passes
