// Layers that make or read booleans, or search by value.
#include <array>
#include <limits>

#include "formats/composites.h"
#include "formats/openvino/operators.h"
#include "ops/detect/non_max_suppression.h"
#include "ops/known.h"
#include "ops/math/math_function.h"
#include "ops/math/search.h"
#include "ops/shape/concat.h"
#include "ops/shape/gather.h"
#include "ops/shape/pad.h"

namespace dwell::openvino {
namespace {

using enum Compare::Kind;

template <Compare::Kind kKind>
Value* compare(Translation& node) {
  node.expect_broadcasting();
  return node.compare(kKind, node.input(0), node.input(1));
}

template <Function kFunction>
Value* connect(Translation& node) {
  node.expect_broadcasting();
  return node.combine(kFunction, node.input(0), node.input(1));
}

Value* logical_not(Translation& node) {
  return node.compare(equal, node.input(0), node.scalar_like(0, *node.input(0)));
}

template <MathFunction::Kind kKind>
Value* bitwise(Translation& node) {
  node.expect_broadcasting();
  return node.add(MathFunction(kKind), {node.input(0), node.input(1)});
}

Value* bitwise_not(Translation& node) { return add_bitwise_not(node, node.input(0)); }

Value* is_nan(Translation& node) { return node.compare(not_equal, node.input(0), node.input(0)); }

Value* is_finite(Translation& node) {
  Value* x = node.input(0);
  return node.compare(less, node.apply(Function::abs, x),
                      node.scalar_like(std::numeric_limits<double>::infinity(), *x));
}

Value* select(Translation& node) {
  node.expect_broadcasting();
  return node.where(node.input(0), node.input(1), node.input(2));
}

Value* non_zero(Translation& node) {
  return node.cast(node.add(NonZero(), {node.input(0)}), node.index_type("output_type"));
}

Value* top_k(Translation& node) {
  Attributes& attributes = node.attributes;
  // The first of equals always wins.
  attributes.ignore({"stable"});
  TopK op;
  op.axis = attributes.integer("axis");
  op.smallest = attributes.choice<bool>("mode", {{"max", false}, {"min", true}});
  op.index_type = to_dtype(attributes.find("index_element_type").value_or("i32"));
  std::vector<Value*> results = node.add_all(op, {node.input(0), node.input(1)});
  if (attributes.choice<bool>("sort", {{"value", false}, {"none", false}, {"index", true}})) {
    op.smallest = true;
    Value* order = node.add_all(op, {results[1], node.input(1)})[1];
    for (Value*& result : results) result = node.add(GatherElements(op.axis), {result, order});
  }
  return node.set_outputs(results);
}

Value* one_hot(Translation& node) {
  node.attributes.choice<bool>("negative_indices_mode", {{"ignore_negative", true}});
  Value* is_hot = add_one_hot(node, node.input(0), node.input(1), node.attributes.integer("axis"));
  return node.where(is_hot, node.input(2), node.input(3));
}

/// Before opset 5, -1 fills the list to a fixed length, which only opset 4 makes enough for all.
Value* padded_rows(Translation& node, Value* rows, Value* most) {
  const auto size = [&](int64_t axis) { return node.size_along(node.input(1), axis); };
  const auto times = [&](Value* x, Value* y) { return node.combine(Function::mul, x, y); };
  Value* length = node.combine(Function::min, size(2), most != nullptr ? most : node.list({0}));
  length = times(length, size(1));
  length = node.opset == 4 ? times(length, size(0)) : node.combine(Function::min, length, size(2));
  Value* missing = node.combine(Function::sub, length, node.size_along(rows, 0));
  Pad pad;
  pad.fill = -1;
  rows = node.add(pad, {rows, node.add(Concat(0), {node.list({0, 0}), missing, node.list({0})})});
  return node.reshape_to(rows, {length, node.list({3})});
}

/// The rows and their scores.
std::pair<Value*, Value*> suppress(Translation& node, const NonMaxSuppression& op,
                                   std::vector<Value*> inputs) {
  Value* sigma = node.optional_input(5);
  if (sigma == nullptr || known_scalar(*node.precompute(sigma)) == 0.F) {
    Value* rows = node.add(op, inputs);
    return {rows, node.add(GatherND(), {inputs[1], rows})};
  }
  SoftSuppression soft;
  soft.hard = op;
  soft.always_limits = false;
  inputs.push_back(sigma);
  const std::vector<Value*> results = node.add_all(soft, inputs);
  return {results[0], results[1]};
}

/// Its outputs are rows of image, class and box, the same with the score for the box, and the
/// count.
Value* non_max_suppression(Translation& node) {
  Attributes& attributes = node.attributes;
  NonMaxSuppression op;
  op.is_strict = true;
  op.centre_size = attributes.choice<bool>("box_encoding", {{"corner", false}, {"center", true}});
  Value* most = node.optional_input(2) != nullptr ? node.cast(node.input(2), DType::i64) : nullptr;
  Value* threshold = node.optional_input(4) != nullptr ? node.input(4) : node.scalar(0);
  auto [rows, scores] =
      suppress(node, op, {node.input(0), node.input(1), most, node.optional_input(3), threshold});

  Value* count = node.size_along(rows, 0);
  if (attributes.flag("sort_result_descending", true)) {
    const std::vector<Value*> best = node.add_all(TopK(), {scores, count});
    scores = best[0];
    rows = node.add(Gather(0), {rows, best[1]});
  }
  const DType dtype = node.index_type("output_type");
  if (node.opset < 5) return node.cast(padded_rows(node, rows, most), dtype);
  Value* labels = node.cast(node.slice(rows, 1, 0, 2), DType::f32);
  return node.set_outputs({node.cast(rows, dtype),
                           node.add(Concat(1), {labels, node.unsqueeze(scores, {1})}),
                           node.cast(count, dtype)});
}

constexpr auto kLogicOperators = std::to_array<Operator>({
    {"BitwiseAnd", bitwise<MathFunction::Kind::bit_and>},
    {"BitwiseNot", bitwise_not},
    {"BitwiseOr", bitwise<MathFunction::Kind::bit_or>},
    {"BitwiseXor", bitwise<MathFunction::Kind::bit_xor>},
    {"Equal", compare<equal>},
    {"Greater", compare<greater>},
    {"GreaterEqual", compare<greater_equal>},
    {"IsFinite", is_finite},
    {"IsNaN", is_nan},
    {"Less", compare<less>},
    {"LessEqual", compare<less_equal>},
    {"LogicalAnd", connect<Function::min>},
    {"LogicalNot", logical_not},
    {"LogicalOr", connect<Function::max>},
    {"LogicalXor", compare<not_equal>},
    {"NonMaxSuppression", non_max_suppression},
    {"NonZero", non_zero},
    {"NotEqual", compare<not_equal>},
    {"OneHot", one_hot},
    {"Select", select},
    {"TopK", top_k},
});

}  // namespace

std::span<const Operator> logic_operators() { return kLogicOperators; }

}  // namespace dwell::openvino
