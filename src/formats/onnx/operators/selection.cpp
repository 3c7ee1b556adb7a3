// Operators that find, pick or place elements by the values of a tensor.
#include <array>

#include "formats/composites.h"
#include "formats/onnx/operators.h"
#include "ops/detect/non_max_suppression.h"
#include "ops/math/search.h"
#include "ops/shape/gather.h"
#include "ops/shape/scatter.h"

namespace dwell::onnx {
namespace {

using Relation = Compare::Kind;

Value* gather_elements(Translation& node) {
  return node.move(GatherElements(node.attributes.integer("axis").value_or(0)),
                   {node.input(0), node.input(1)});
}

Value* gather_nd(Translation& node) {
  return node.move(GatherND(node.attributes.integer("batch_dims").value_or(0)),
                   {node.input(0), node.input(1)});
}

template <bool kByElements>
Value* scatter(Translation& node) {
  using enum Scatter::Merge;
  Scatter op;
  if (kByElements) op.axis = node.attributes.integer("axis").value_or(0);
  op.merge = node.attributes.choice<Scatter::Merge>(
      "reduction", {{"none", replace}, {"add", add}, {"mul", mul}, {"min", min}, {"max", max}});
  return node.add(op, {node.input(0), node.input(1), node.input(2)});
}

Value* top_k(Translation& node) {
  // Sorted results serve a node that does not ask for them.
  node.attributes.ignore({"sorted"});
  TopK op;
  op.axis = node.attributes.integer("axis").value_or(-1);
  op.smallest = !node.attributes.flag("largest", true);
  const std::vector<Value*> outputs = node.add_all(op, {node.input(0), node.list_input("k", 1)});
  node.further_outputs = {outputs[1]};
  return Builder::inherit_quantization(outputs[0], *node.input(0));
}

Value* non_zero(Translation& node) { return node.add(NonZero(), {node.input(0)}); }

Value* non_max_suppression(Translation& node) {
  NonMaxSuppression op;
  op.centre_size = node.attributes.flag("center_point_box");
  return node.add(op, {node.input(0), node.input(1), node.optional_input(2), node.optional_input(3),
                       node.optional_input(4)});
}

Value* compress(Translation& node) {
  const std::optional<int64_t> axis = node.attributes.integer("axis");
  require(rank_of(*node.input(1)) == 1, "the condition must have rank 1");
  Value* indices = node.reshape(node.add(NonZero(), {node.input(1)}), {-1});
  return node.move(Gather(axis.value_or(0)),
                   {axis ? node.input(0) : node.reshape(node.input(0), {-1}), indices});
}

Value* one_hot(Translation& node) {
  Value* indices = node.cast(node.input(0), DType::i64);
  Value* depth = node.reshape(node.cast(node.input(1), DType::i64), {});
  indices = node.where(node.compare(Relation::less, indices, node.scalar_like(0, *indices)),
                       node.combine(Function::add, indices, depth), indices);
  Value* is_hot = add_one_hot(node, indices, depth, node.attributes.integer("axis").value_or(-1));
  return node.add(Gather(0), {node.input(2), node.cast(is_hot, DType::i64)});
}

Value* trilu(Translation& node) {
  Value* x = node.input(0);
  Value* first = node.optional_input(1);
  Value* diagonal = node.combine(Function::sub, node.positions(x, -1), node.positions(x, -2));
  Value* is_kept = node.compare(
      node.attributes.flag("upper", true) ? Relation::greater_equal : Relation::less_equal,
      diagonal, first != nullptr ? first : node.list({0}));
  return node.where(is_kept, x, node.scalar_like(0, *x));
}

Value* reverse_sequence(Translation& node) {
  Value* x = node.input(0);
  const int64_t time_axis = node.attributes.integer("time_axis").value_or(0);
  const int batch_axis =
      normalize_axis(node.attributes.integer("batch_axis").value_or(1), rank_of(*x));
  Value* lengths = node.along_first_axis(node.input(1), x->rank() - batch_axis);
  Value* times = node.positions(x, time_axis);
  Value* mirrored = node.compute(
      {{.function = Function::sub, .operand = 1}, {Function::affine, 1, -1}}, {lengths, times});
  Value* sources = node.where(node.compare(Relation::less, times, lengths), mirrored, times);
  return node.move(GatherElements(time_axis), {x, node.fill_like(x, sources)});
}

constexpr auto kSelectionOperators = std::to_array<Operator>({
    {"Compress", compress},
    {"GatherElements", gather_elements},
    {"GatherND", gather_nd},
    {"NonMaxSuppression", non_max_suppression},
    {"NonZero", non_zero},
    {"OneHot", one_hot},
    {"ReverseSequence", reverse_sequence},
    {"Scatter", scatter<true>},
    {"ScatterElements", scatter<true>},
    {"ScatterND", scatter<false>},
    {"TopK", top_k},
    {"Trilu", trilu},
});

}  // namespace

std::span<const Operator> selection_operators() { return kSelectionOperators; }

}  // namespace dwell::onnx
