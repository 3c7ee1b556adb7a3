// Reductions, and other operators that work along an axis.
#include "ops/math/reduce.h"

#include <array>
#include <limits>

#include "formats/onnx/operators.h"
#include "ops/math/accumulate.h"
#include "ops/nn/softmax.h"
#include "ops/shape/reshape.h"

namespace dwell::onnx {
namespace {

using Kind = Reduce::Kind;

Value* reduce_over(Translation& node, Kind kind, Value* x, Value* axes, bool keep_dims) {
  // Reduce would compute on bytes as on quantized numbers.
  const bool selects = kind == Kind::max || kind == Kind::min;
  Value* widened = is_8bit(x->dtype) && !selects ? node.cast(x, DType::i32) : x;
  Value* y = node.along(widened, axes, keep_dims ? 0 : -1, [=](const Shape& known) {
    Reduce op;
    op.kind = kind;
    op.axes = known;
    op.keep_dims = keep_dims;
    return op;
  });
  return node.cast(y, x->dtype);
}

Value* reduce_as_told(Translation& node, Kind kind, Value* x, bool always_keep_dims = false) {
  Value* axes = node.list_input("axes", 1);
  const bool keep_dims = node.attributes.flag("keepdims", true) || always_keep_dims;
  require<UnsupportedError>(axes == nullptr || (axes->has_shape && is_static(axes->shape)),
                            "the number of axes must be fixed");
  const bool has_axes = axes != nullptr && element_count(axes->shape) > 0;
  if (node.attributes.flag("noop_with_empty_axes") && !has_axes) return x;
  return reduce_over(node, kind, x, axes, keep_dims);
}

template <Kind kKind>
Value* reduce(Translation& node) {
  return reduce_as_told(node, kKind, node.input(0));
}

Value* reduce_l1(Translation& node) {
  return reduce_as_told(node, Kind::sum, node.apply(Function::abs, node.input(0)));
}

Value* reduce_sum_square(Translation& node) {
  return reduce_as_told(node, Kind::sum, node.combine(Function::mul, node.input(0), node.input(0)));
}

Value* reduce_l2(Translation& node) { return node.apply(Function::sqrt, reduce_sum_square(node)); }

Value* reduce_log_sum(Translation& node) {
  return node.apply(Function::log, reduce<Kind::sum>(node));
}

/// Shifts by the largest element, so that no power overflows.
Value* reduce_log_sum_exp(Translation& node) {
  const auto shift = [&](bool to_broadcast) {
    constexpr float kLargest = std::numeric_limits<float>::max();
    Value* largest = reduce_as_told(node, Kind::max, node.input(0), to_broadcast);
    return node.apply(Function::clamp, largest, -kLargest, kLargest);
  };
  Value* powers = node.compute({{.function = Function::sub, .operand = 1}, {Function::exp}},
                               {node.input(0), shift(true)});
  return node.compute({{Function::log}, {.function = Function::add, .operand = 1}},
                      {reduce_as_told(node, Kind::sum, powers), shift(false)});
}

template <Kind kKind>
Value* global_pool(Translation& node) {
  Value* x = node.input(0);
  return reduce_over(node, kKind, x, node.list(axes_from(2, *x)), /*keep_dims=*/true);
}

Value* global_lp_pool(Translation& node) {
  Value* x = node.input(0);
  const auto power = static_cast<float>(node.attributes.integer("p").value_or(2));
  Value* powers = node.combine(Function::pow, node.apply(Function::abs, x), node.scalar(power));
  return node.combine(Function::pow, node.reduce(Kind::sum, powers, axes_from(2, *x)),
                      node.scalar(1 / power));
}

template <bool kSmallest>
Value* arg_extreme(Translation& node) {
  ArgExtreme op;
  op.axis = node.attributes.integer("axis").value_or(0);
  op.smallest = kSmallest;
  op.last_of_equals = node.attributes.flag("select_last_index");
  op.keep_dims = node.attributes.flag("keepdims", true);
  return node.add(op, {node.input(0)});
}

template <bool kMultiplies>
Value* accumulate(Translation& node) {
  Accumulate op;
  op.multiplies = kMultiplies;
  op.exclusive = node.attributes.flag("exclusive");
  op.backward = node.attributes.flag("reverse");
  return node.along(node.input(0), node.reshape(node.input(1), {1}), 0, [op](const Shape& axes) {
    Accumulate along = op;
    if (!axes.empty()) along.axis = axes[0];
    return along;
  });
}

template <bool kLogarithm>
Value* softmax(Translation& node, Value* x, int64_t axis) {
  Softmax op;
  op.axis = axis;
  op.logarithm = kLogarithm;
  return node.add(op, {x});
}

Value* hardmax(Translation& node, Value* x, int64_t axis) {
  ArgExtreme op;
  op.axis = axis;
  return node.cast(node.compare(Compare::Kind::equal, node.add(op, {x}), node.positions(x, axis)),
                   x->dtype);
}

/// Before opset 13, these operators cover every axis from `axis` on.
template <Value* (*kLayer)(Translation&, Value*, int64_t)>
Value* on_rows(Translation& node) {
  Value* x = node.input(0);
  const bool flattens = node.opset < 13;
  const int64_t given = node.attributes.integer("axis").value_or(flattens ? 1 : -1);
  if (!flattens) return kLayer(node, x, given);

  const int axis = normalize_axis(given, rank_of(*x));
  const auto is_one = [](int64_t size) { return size == 1; };
  if (std::all_of(x->shape.begin() + axis + 1, x->shape.end(), is_one))
    return kLayer(node, x, given);
  Value* rows = kLayer(node, node.add(Reshape(Reshape::Rule::flatten, {axis}), {x}), 1);
  return node.add(Reshape(Reshape::Rule::exact_target), {rows, node.shape_of(x)});
}

constexpr auto kReduceOperators = std::to_array<Operator>({
    {"ArgMax", arg_extreme<false>},
    {"ArgMin", arg_extreme<true>},
    {"CumProd", accumulate<true>},
    {"CumSum", accumulate<false>},
    {"GlobalAveragePool", global_pool<Kind::mean>},
    {"GlobalLpPool", global_lp_pool},
    {"GlobalMaxPool", global_pool<Kind::max>},
    {"Hardmax", on_rows<hardmax>},
    {"LogSoftmax", on_rows<softmax<true>>},
    {"ReduceL1", reduce_l1},
    {"ReduceL2", reduce_l2},
    {"ReduceLogSum", reduce_log_sum},
    {"ReduceLogSumExp", reduce_log_sum_exp},
    {"ReduceMax", reduce<Kind::max>},
    {"ReduceMean", reduce<Kind::mean>},
    {"ReduceMin", reduce<Kind::min>},
    {"ReduceProd", reduce<Kind::product>},
    {"ReduceSum", reduce<Kind::sum>},
    {"ReduceSumSquare", reduce_sum_square},
    {"Softmax", on_rows<softmax<false>>},
});

}  // namespace

std::span<const Operator> reduce_operators() { return kReduceOperators; }

}  // namespace dwell::onnx
