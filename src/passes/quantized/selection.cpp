#include "passes/quantized/selection.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "ops/math/reduce.h"
#include "ops/nn/pool.h"
#include "ops/nn/resize.h"
#include "ops/shape/concat.h"
#include "ops/shape/gather.h"
#include "ops/shape/pad.h"
#include "ops/shape/reshape.h"
#include "ops/shape/slice.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

template <class... Kinds>
bool is_any(const Node& node) {
  return (... || (node.as<Kinds>() != nullptr));
}

/// The extreme of no elements is an infinity, which no quantized number stands for.
bool has_candidates(const Reduce& reduce, const Value& x) {
  if (!x.has_shape) return false;
  const auto is_filled = [](int64_t size) { return size != 0 && !is_free(size); };
  if (reduce.axes.empty()) return std::ranges::all_of(x.shape, is_filled);
  return std::ranges::all_of(reduce.axes, [&](int64_t axis) {
    return is_filled(x.shape[normalize_axis(axis, x.shape.size())]);
  });
}

}  // namespace

bool is_selection(const Node& node) {
  if (const auto* pool = node.as<Pool>()) return pool->kind == Pool::Kind::max;
  if (const auto* resize = node.as<Resize>()) return resize->filter == Resize::Filter::nearest;
  if (const auto* reduce = node.as<Reduce>()) {
    return (reduce->kind == Reduce::Kind::max || reduce->kind == Reduce::Kind::min) &&
           has_candidates(*reduce, *node.input(0));
  }
  return is_any<Reshape, Transpose, Expand, Concat, Slice, Gather, Pad>(node);
}

bool ignores_scale(const Node& node) { return is_any<ShapeOf, ArgExtreme>(node); }

std::span<Value* const> data_inputs(const Node& node) {
  return std::span(node.inputs).first(is_any<Concat>(node) ? node.inputs.size() : 1);
}

std::optional<double> fill_of(const Node& node) {
  const auto* pad = node.as<Pad>();
  if (pad == nullptr || pad->mode != Pad::Mode::constant) return std::nullopt;
  return pad->fill;
}

Value* add_converted(Graph& graph, Node& node, const std::function<Value*(Value*)>& convert,
                     double fill) {
  std::vector<Value*> inputs = node.inputs;
  std::ranges::transform(data_inputs(node), inputs.begin(), convert);
  std::shared_ptr<const Op> op = node.op;
  if (fill_of(node)) {
    Pad pad;
    pad.fill = fill;
    op = std::make_shared<const Pad>(pad);
  }
  Node* twin = graph.add_node(std::move(op), std::move(inputs), node.sources, &node);
  return fold_if_constant(graph, *twin);
}

}  // namespace dwell::passes
