#include <algorithm>
#include <ranges>

#include "ops/nn/conv.h"
#include "ops/shape/reshape.h"
#include "passes/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

/// Each hoist rebuilds the views that it passes, so an endless run of them must stop it.
constexpr size_t kMostViews = 8;

/// Whether the axes after `a` and `b` hold equally many elements.
bool same_pitch(const Shape& first, int a, const Shape& second, int b) {
  const auto tail = std::span(first).subspan(a + 1);
  const auto other_tail = std::span(second).subspan(b + 1);
  if (is_static(tail) && is_static(other_tail)) {
    return element_count(tail) == element_count(other_tail);
  }
  const auto not_one = std::views::filter([](int64_t size) { return size != 1; });
  return std::ranges::equal(tail | not_one, other_tail | not_one);
}

/// The axis of a view's output that is `axis` of its input, or -1 if it is split or merged.
int axis_after(const Node& view, int axis) {
  if (axis < 0) return -1;
  if (const auto* transpose = view.as<Transpose>()) {
    return static_cast<int>(std::ranges::find(transpose->order, axis) - transpose->order.begin());
  }
  const Shape& from = view.inputs[0]->shape;
  const Shape& to = view.output()->shape;
  for (int other = 0; other < std::ssize(to); ++other) {
    if (to[other] == from[axis] && same_pitch(from, axis, to, other)) return other;
  }
  return -1;
}

/// Whether `operand` is a constant that varies along no axis of `x` but `axis`.
bool varies_only_along(const Value& operand, const Value& x, int axis) {
  if (!operand.constant || operand.rank() > x.rank() || !is_per_tensor(operand)) return false;
  const int own_axis = axis - (x.rank() - operand.rank());
  const int64_t size = own_axis >= 0 ? operand.shape[own_axis] : 1;
  return std::cmp_equal(operand.constant->size(), size) && (size == 1 || size == x.shape[axis]);
}

void hoist(Graph& graph, Node& node) {
  std::vector<Node*> views;
  Value* image = node.inputs[0];
  while (image->only_user() != nullptr && image->producer != nullptr &&
         is_rearrangement(*image->producer)) {
    if (views.size() == kMostViews) return;
    views.insert(views.begin(), image->producer);
    image = image->producer->inputs[0];
  }
  if (views.empty() || image->only_user() == nullptr || !is_image(*image)) return;
  if (image->producer == nullptr || image->quantization != node.inputs[0]->quantization) return;
  if (made_by<Conv>(image) == nullptr && !is_elementwise(*image->producer)) return;

  int channel_axis = 1;
  for (const Node* view : views) channel_axis = axis_after(*view, channel_axis);
  std::vector<Value*> inputs = {image};
  for (const Value* operand : std::span(node.inputs).subspan(1)) {
    if (!varies_only_along(*operand, *node.inputs[0], channel_axis)) return;
    const auto size = static_cast<int64_t>(operand->constant->size());
    inputs.push_back(
        graph.add_constant(operand->constant->reshaped({1, size, 1, 1}), operand->quantization));
  }

  Value* value = add_twin(graph, node, node.op, std::move(inputs));
  for (const Node* view : views) {
    std::vector<Value*> view_inputs = view->inputs;
    view_inputs[0] = value;
    value = add_move(graph, view->op, std::move(view_inputs), node);
    value->producer->sources = view->sources;
  }
  node.sources.clear();
  supersede(graph, node, value);
}

}  // namespace

void hoist_elementwise(Graph& graph) {
  for (Node* node : graph.snapshot()) {
    if (is_elementwise(*node)) hoist(graph, *node);
  }
}

}  // namespace dwell::passes
