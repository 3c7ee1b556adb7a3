#include "ops/shape/gather.h"

#include <algorithm>
#include <array>

#include "formats/composites.h"
#include "formats/onnx/operators.h"
#include "ops/known.h"
#include "ops/shape/concat.h"
#include "ops/shape/pad.h"
#include "ops/shape/scatter.h"
#include "ops/shape/slice.h"

namespace dwell::onnx {
namespace {

Value* concat(Translation& node) {
  const std::optional<int64_t> axis = node.attributes.integer("axis");
  const Concat op(node.opset < 4 ? axis.value_or(1) : required(axis, "axis"));
  const std::vector<Value*> inputs = node.all_inputs();
  const bool agree = std::ranges::all_of(
      inputs, [&](const Value* input) { return input->quantization == inputs[0]->quantization; });
  return agree ? node.move(op, inputs) : node.add(op, inputs);
}

Value* gather(Translation& node) {
  return node.move(Gather(node.attributes.integer("axis").value_or(0)),
                   {node.input(0), node.input(1)});
}

/// The largest integer means "to the end". With a negative step that is the front of the axis to
/// ONNX Runtime, which exporters rely on, though ONNX's own clamping would leave nothing.
Value* ends_for_steps(Translation& node, Value* ends, Value* steps) {
  using enum Compare::Kind;
  const auto is_forward = [](int64_t step) { return step > 0; };
  const std::optional<Shape> known = known_integers(*steps);
  if (known && std::ranges::all_of(*known, is_forward)) return ends;
  ends = node.cast(ends, DType::i64);
  const auto number = [&](int64_t value) { return node.constant(make_scalar(value)); };
  Value* fronts = ends;
  for (const int64_t largest : {int64_t{INT32_MAX}, INT64_MAX}) {
    fronts = node.where(node.compare(equal, ends, number(largest)), number(INT64_MIN), fronts);
  }
  return node.where(node.compare(less, steps, node.scalar_like(0, *steps)), fronts, ends);
}

Value* slice(Translation& node) {
  Value* starts = node.list_input("starts", 1);
  Value* ends = node.list_input("ends", 2);
  require(starts != nullptr && ends != nullptr, "'starts' or 'ends' is missing");
  Value* steps = node.optional_input(4);
  if (steps != nullptr) ends = ends_for_steps(node, ends, steps);
  return node.move(Slice(), {node.input(0), starts, ends, node.list_input("axes", 3), steps});
}

std::vector<Value*> split_by_sizes(Translation& node, int axis, Value* sizes) {
  require(sizes->shape == Shape{static_cast<int64_t>(node.output_count)},
          "it needs one size for each of its ", node.output_count, " outputs");
  Value* x = node.input(0);
  if (sizes->constant) return add_split(node, x, axis, to_vector<int64_t>(*sizes->constant));
  std::vector<Value*> pieces;
  Value* begin = node.list({0});
  while (pieces.size() < node.output_count) {
    Value* size = node.add(Gather(0), {sizes, node.list({std::ssize(pieces)})});
    Value* end = node.combine(Function::add, begin, size);
    pieces.push_back(node.move(Slice(), {x, begin, end, node.list({axis})}));
    begin = end;
  }
  return pieces;
}

/// The last piece is the small one.
std::vector<Value*> split_evenly(Translation& node, int axis) {
  Value* x = node.input(0);
  const auto count = static_cast<int64_t>(node.output_count);
  const std::optional<int64_t> declared = node.attributes.integer("num_outputs");
  require(declared.value_or(count) == count, "'num_outputs' differs from the number of outputs");
  require(declared || is_free(x->shape[axis]) || x->shape[axis] % count == 0, "a size of ",
          x->shape[axis], " does not split evenly in ", count);
  Value* padded = node.combine(Function::add, node.size_along(x, axis), node.list({count - 1}));
  Value* size = node.combine(Function::div, padded, node.list({count}));
  std::vector<Value*> pieces;
  Value* begin = node.list({0});
  while (std::ssize(pieces) < count) {
    Value* end = node.combine(Function::add, begin, size);
    pieces.push_back(node.move(Slice(), {x, begin, end, node.list({axis})}));
    begin = end;
  }
  return pieces;
}

Value* split(Translation& node) {
  const int axis =
      normalize_axis(node.attributes.integer("axis").value_or(0), rank_of(*node.input(0)));
  Value* sizes = node.list_input("split", 1);
  const std::vector<Value*> pieces = sizes == nullptr || sizes->shape == Shape{0}
                                         ? split_evenly(node, axis)
                                         : split_by_sizes(node, axis, node.precompute(sizes));
  node.further_outputs.assign(pieces.begin() + 1, pieces.end());
  return pieces[0];
}

/// Spreads the pads of some axes over all of them.
Value* pads_of_all_axes(Translation& node, Value* pads, Value* axes) {
  const int64_t rank = rank_of(*node.input(0));
  if (!axes->constant) {
    Scatter scatter;
    scatter.axis = 1;
    Value* rows = node.reshape(pads, {2, -1});
    Value* zeros = node.constant(make_tensor({2, rank}, Shape(2 * rank)));
    return node.reshape(node.add(scatter, {zeros, node.fill_like(rows, axes), rows}), {-1});
  }
  // Inference follows sizes through a Gather, so the other axes keep theirs.
  const Shape listed = to_vector<int64_t>(*axes->constant);
  const int64_t count = std::ssize(listed);
  require(pads->shape == Shape{2 * count}, "'pads' must hold two numbers for each of 'axes'");
  Shape picks(2 * rank, 2 * count);
  for (int64_t index = 0; index < count; ++index) {
    const int axis = normalize_axis(listed[index], rank);
    picks[axis] = index;
    picks[rank + axis] = count + index;
  }
  return node.add(Gather(0), {node.add(Concat(0), {pads, node.list({0})}), node.list(picks)});
}

Value* pad(Translation& node) {
  using enum Pad::Mode;
  Pad op;
  op.mode = node.attributes.choice<Pad::Mode>(
      "mode", {{"constant", constant}, {"edge", edge}, {"reflect", reflect}, {"wrap", wrap}});
  op.fill = node.attributes.real("value").value_or(0);
  Value* pads = node.list_input(node.opset < 2 ? "paddings" : "pads", 1);
  require(pads != nullptr, "'pads' is missing");
  if (Value* axes = node.optional_input(3)) pads = pads_of_all_axes(node, pads, axes);
  Value* x = node.input(0);
  Value* fill = node.optional_input(2);
  if (fill == nullptr || op.mode != constant || fill->shape == Shape{0}) {
    return node.move(op, {x, pads});
  }
  return add_constant_pad(node, x, pads, fill);
}

Value* center_crop_pad(Translation& node) {
  Value* x = node.input(0);
  Value* axes = node.list(node.attributes.integers("axes").value_or(axes_from(0, *x)));
  Value* sizes = node.add(Gather(0), {node.shape_of(x), axes});
  Value* total = node.combine(Function::sub, node.cast(node.input(1), DType::i64), sizes);
  Value* begins = node.combine(Function::div, total, node.list({2}));
  Value* pads = node.add(Concat(0), {begins, node.combine(Function::sub, total, begins)});
  return node.add(Pad(), {x, pads_of_all_axes(node, pads, axes)});
}

constexpr auto kIndexingOperators = std::to_array<Operator>({
    {"CenterCropPad", center_crop_pad},
    {"Concat", concat},
    {"Gather", gather},
    {"Pad", pad},
    {"Slice", slice},
    {"Split", split},
});

}  // namespace

std::span<const Operator> indexing_operators() { return kIndexingOperators; }

}  // namespace dwell::onnx
