// A channels-last file wraps each convolution in a pair of Transposes. Every node between them
// that can work on any order of axes is rewritten to work on [N, C, H, W], inside a pair of its
// own. Opposite Transposes then meet and vanish, and only those at the graph's ends remain.
#include <algorithm>
#include <numeric>
#include <ranges>
#include <unordered_set>

#include "ops/known.h"
#include "ops/math/cast.h"
#include "ops/math/elementwise.h"
#include "ops/math/quantize.h"
#include "ops/math/reduce.h"
#include "ops/nn/conv.h"
#include "ops/nn/pool.h"
#include "ops/nn/resize.h"
#include "ops/nn/softmax.h"
#include "ops/shape/concat.h"
#include "ops/shape/gather.h"
#include "ops/shape/pad.h"
#include "ops/shape/reshape.h"
#include "passes/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

using Order = std::vector<int>;

Order to_channels_last() { return {0, 2, 3, 1}; }
Order to_channels_first() { return {0, 3, 1, 2}; }

/// Where an axis of [N, H, W, C] lies in [N, C, H, W].
int64_t image_axis(int64_t axis) { return to_channels_last()[normalize_axis(axis, 4)]; }

bool transposes(const Node* node, const Order& order) {
  const auto* transpose = node != nullptr ? node->as<Transpose>() : nullptr;
  return transpose != nullptr && transpose->order == order;
}

/// Transposes `value`, or its source if it is itself transposed.
Value* transposed(Graph& graph, Value* value, Order order, Node& before) {
  if (const auto* first = made_by<Transpose>(value)) {
    for (int& axis : order) axis = first->order[axis];
    value = value->producer->inputs[0];
  }
  if (std::ranges::is_sorted(order)) return value;
  return add_move(graph, Transpose(std::move(order)), {value}, before);
}

void merge_with_producer(Graph& graph, Node& node) {
  const auto* transpose = node.as<Transpose>();
  if (transpose == nullptr || made_by<Transpose>(node.inputs[0]) == nullptr) return;
  const Value* source = node.inputs[0]->producer->inputs[0];
  if (!is_per_tensor(*source) || source->quantization != node.output()->quantization) return;
  Value* merged = transposed(graph, node.inputs[0], transpose->order, node);
  if (merged == source) {
    bypass(graph, node, merged);
  } else {
    supersede(graph, node, merged);
  }
}

/// The inputs that have the node's order of axes. The others are parameters.
std::span<Value* const> ordered_inputs(const Node& node) {
  const bool all = node.as<Elementwise>() != nullptr || node.as<Concat>() != nullptr;
  return std::span(node.inputs).first(all ? node.inputs.size() : 1);
}

std::optional<Shape> static_integers(const Value& value) {
  std::optional<Shape> integers = known_integers(value);
  return integers && is_static(*integers) ? integers : std::nullopt;
}

std::optional<Shape> slice_axes(const Node& node) {
  if (const Value* axes = node.input(3)) return static_integers(*axes);
  const Value& starts = *node.inputs[1];
  if (starts.rank() != 1 || is_free(starts.shape[0])) return std::nullopt;
  Shape axes(starts.shape[0]);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

/// Whether the node can work on any order of four axes.
bool is_convertible(const Node& node) {
  if (node.inputs.empty()) return false;
  const auto is_movable = [](const Value* value) {
    return value->has_shape && value->rank() <= 4 && is_per_tensor(*value);
  };
  if (!is_movable(node.output()) || !std::ranges::all_of(ordered_inputs(node), is_movable))
    return false;
  if (node.as<Elementwise>() != nullptr) return node.output()->rank() == 4;
  if (node.inputs[0]->rank() != 4) return false;
  if (const auto* op = node.as<Quantize>()) return op->quantization.scales.size() == 1;
  if (const auto* op = node.as<Dequantize>()) return op->quantization.scales.size() == 1;
  if (node.as<Pad>() != nullptr) return static_integers(*node.inputs[1]).has_value();
  if (node.as<Slice>() != nullptr) return slice_axes(node).has_value();
  if (node.as<Gather>() != nullptr) return node.inputs[1]->rank() == 1;
  return node.as<Lookup>() != nullptr || node.as<Cast>() != nullptr ||
         node.as<Concat>() != nullptr || node.as<Softmax>() != nullptr ||
         node.as<Reduce>() != nullptr || node.as<ArgExtreme>() != nullptr;
}

template <class Kind>
std::shared_ptr<const Op> with_image_axis(Kind op) {
  op.axis = image_axis(op.axis);
  return std::make_shared<const Kind>(std::move(op));
}

Shape image_axes(Shape axes) {
  for (int64_t& axis : axes) axis = image_axis(axis);
  return axes;
}

/// The operator for [N, C, H, W]. Parameters among `inputs` change to suit it.
std::shared_ptr<const Op> image_operator(Graph& graph, const Node& node,
                                         std::vector<Value*>& inputs) {
  if (const auto* op = node.as<Concat>()) return with_image_axis(*op);
  if (const auto* op = node.as<Gather>()) return with_image_axis(*op);
  if (const auto* op = node.as<Softmax>()) return with_image_axis(*op);
  if (const auto* op = node.as<ArgExtreme>()) return with_image_axis(*op);
  if (const auto* op = node.as<Reduce>()) {
    Reduce reduce = *op;
    reduce.axes = image_axes(op->axes);
    return std::make_shared<const Reduce>(std::move(reduce));
  }
  if (node.as<Slice>() != nullptr) {
    inputs.resize(std::max<size_t>(inputs.size(), 4));
    inputs[3] = add_integers(graph, image_axes(slice_axes(node).value()));
  } else if (node.as<Pad>() != nullptr) {
    const Shape old = static_integers(*node.inputs[1]).value();
    inputs[1] =
        add_integers(graph, {old[0], old[3], old[1], old[2], old[4], old[7], old[5], old[6]});
  }
  return node.op;
}

/// The Transpose that takes the result of the image operator back to the node's own axes.
Order result_order(const Node& node) {
  Order order = to_channels_last();
  if (node.output()->rank() == 4) return order;
  if (node.output()->rank() == 0) return {};
  const auto* reduce = node.as<Reduce>();
  Shape dropped = image_axes(reduce != nullptr ? reduce->axes : Shape{node.as<ArgExtreme>()->axis});
  std::erase_if(order, [&](int axis) { return std::ranges::count(dropped, axis) > 0; });
  for (int& axis : order) {
    axis -= static_cast<int>(std::ranges::count_if(dropped, [&](int64_t d) { return d < axis; }));
  }
  return order;
}

Value* to_image(Graph& graph, Value* value, Node& before) {
  if (value->rank() < 4 && value->constant && value->constant->size() == 1) return value;
  return transposed(graph, add_leading_axes(graph, value, 4, before), to_channels_first(), before);
}

void convert(Graph& graph, Node& node) {
  std::vector<Value*> inputs = node.inputs;
  for (size_t index = 0; index < ordered_inputs(node).size(); ++index) {
    inputs[index] = to_image(graph, inputs[index], node);
  }
  std::shared_ptr<const Op> op = image_operator(graph, node, inputs);
  Value* image = add_twin(graph, node, std::move(op), std::move(inputs));
  Value* result = transposed(graph, image, result_order(node), node);
  supersede(graph, node, result);
  for (Node* user : std::vector<Node*>(result->users)) merge_with_producer(graph, *user);
}

/// Files transpose in any order just to bring the axis of a Softmax to the end.
void sink_past_softmax(Graph& graph, Node& node) {
  if (node.as<Softmax>() == nullptr) return;
  const auto* transpose = made_by<Transpose>(node.inputs[0]);
  const Node* user = node.output()->only_user();
  if (transpose == nullptr || user == nullptr || user->as<Transpose>() == nullptr) return;
  Softmax softmax = *node.as<Softmax>();
  softmax.axis = transpose->order[normalize_axis(softmax.axis, transpose->order.size())];
  Value* result = add_twin(graph, node, std::make_shared<const Softmax>(softmax),
                           node.inputs[0]->producer->inputs);
  supersede(graph, node, transposed(graph, result, transpose->order, node));
}

/// Converts the nodes that read what a convolution wrote.
void sink(Graph& graph) {
  const Order order = to_channels_last();
  const auto was_image = [&](const Value* value) { return transposes(value->producer, order); };
  for (Node* node : graph.snapshot()) {
    merge_with_producer(graph, *node);
    sink_past_softmax(graph, *node);
    if (is_convertible(*node) && std::ranges::any_of(ordered_inputs(*node), was_image)) {
      convert(graph, *node);
    }
  }
}

/// Converts the nodes between the graph's inputs and the first convolutions.
void hoist(Graph& graph) {
  const Order order = to_channels_first();
  const std::vector<Node*> nodes = graph.snapshot();
  std::unordered_set<const Node*> on_images;
  const auto is_on_image = [&](const Value* value) { return on_images.contains(value->producer); };
  for (const Node* node : nodes) {
    if (node->as<Conv>() != nullptr || node->as<Pool>() != nullptr ||
        node->as<Resize>() != nullptr || transposes(node, order) ||
        (is_convertible(*node) && std::ranges::any_of(ordered_inputs(*node), is_on_image))) {
      on_images.insert(node);
    }
  }

  const auto makes_image = [&](const Node* user) { return transposes(user, order); };
  for (Node* node : std::views::reverse(nodes)) {
    if (!on_images.contains(node) && is_convertible(*node) &&
        std::ranges::any_of(node->output()->users, makes_image)) {
      convert(graph, *node);
    }
  }
}

}  // namespace

void cancel_transposes(Graph& graph) {
  sink(graph);
  hoist(graph);
  // A hoisted node may have had other users.
  sink(graph);
}

}  // namespace dwell::passes
