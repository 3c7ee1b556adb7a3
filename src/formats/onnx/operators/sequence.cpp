// Operators that make or read a sequence of tensors.
#include <array>

#include "formats/onnx/operators.h"
#include "formats/onnx/tensor_data.h"
#include "ops/math/accumulate.h"
#include "ops/rules.h"
#include "ops/shape/gather.h"
#include "ops/shape/reshape.h"
#include "ops/shape/slice.h"

namespace dwell::onnx {
namespace {

Value* empty(Translation& node) {
  const std::optional<int64_t> type = node.attributes.integer("dtype");
  const DType dtype = type ? to_dtype(*type) : DType::f32;
  return node.give(Sequence(dtype == DType::f16 ? DType::f32 : dtype, {}));
}

Value* construct(Translation& node) {
  return node.give(Sequence(node.input(0)->dtype, node.all_inputs()));
}

Value* at(Translation& node) { return node.sequence().at(node, node.input(1)); }

Value* length(Translation& node) { return node.sequence().length(node); }

Value* insert(Translation& node) {
  return node.give(node.sequence().inserted(node, node.input(1), node.optional_input(2)));
}

Value* erase(Translation& node) {
  return node.give(node.sequence().erased(node, node.optional_input(1)));
}

Value* concat(Translation& node) {
  const int64_t axis = required(node.attributes.integer("axis"), "axis");
  return node.sequence().joined(node, axis, node.attributes.flag("new_axis"));
}

/// Pieces of one element each.
Sequence unbind(Translation& node, Value* x, int axis, bool keeps_axis) {
  const auto make = [=](const Builder& builder, std::span<Value* const> sources, Value* position) {
    return builder.move(Gather(axis),
                        {sources[0], keeps_axis ? position : builder.reshape(position, {})});
  };
  return Sequence::generate(node, node.size_along(x, axis), {x}, x->rank() - (keeps_axis ? 0 : 1),
                            make);
}

/// `split` is the size of every piece but the last, or a list of all sizes.
Value* split_to_sequence(Translation& node) {
  Value* x = node.input(0);
  const int axis = normalize_axis(node.attributes.integer("axis").value_or(0), rank_of(*x));
  const bool is_asked_to_keep = node.attributes.flag("keepdims", true);
  Value* split = node.optional_input(1);
  if (split == nullptr) return node.give(unbind(node, x, axis, is_asked_to_keep));

  split = node.cast(split, DType::i64);
  const bool is_list = rank_of(*split) > 0;
  // ONNX Runtime obeys `keepdims` beside one size too, and PyTorch's `unbind` relies on that.
  const bool keeps_axis = is_asked_to_keep || is_list;
  if (split->constant) {
    const Shape sizes = to_vector<int64_t>(*split->constant);
    if (!is_list && sizes[0] == 1) return node.give(unbind(node, x, axis, keeps_axis));
    int64_t sum = 0;
    for (const int64_t size : sizes) sum += element_count(std::array{size});
    require(is_list ? may_equal(sum, x->shape[axis]) : sum > 0, "a size of ",
            to_string(std::array{x->shape[axis]}), " does not split into ", to_string(sizes));
  }
  Value* count = is_list ? node.shape_of(split) : nullptr;
  Value* ends = is_list ? node.add(Accumulate(), {split}) : nullptr;
  if (!is_list) {
    Value* spare = node.combine(Function::sub, split, node.list({1}));
    count = node.combine(Function::div,
                         node.combine(Function::add, node.size_along(x, axis), spare), split);
    ends = node.combine(Function::add, node.combine(Function::mul, node.count_to(count), split),
                        split);
  }
  ends = node.precompute(ends);
  const auto make = [=](const Builder& builder, std::span<Value* const> sources, Value* position) {
    const auto pick = [&](Value* list) { return builder.add(Gather(0), {list, position}); };
    Value* piece = builder.move(
        Slice(), {sources[0], pick(sources[1]), pick(sources[2]), builder.list({axis})});
    return keeps_axis ? piece : builder.move(Reshape(Reshape::Rule::squeeze, {axis}), {piece});
  };
  return node.give(Sequence::generate(node, count,
                                      {x, node.combine(Function::sub, ends, split), ends},
                                      x->rank() - (keeps_axis ? 0 : 1), make));
}

constexpr auto kSequenceOperators = std::to_array<Operator>({
    {"ConcatFromSequence", concat},
    {"SequenceAt", at},
    {"SequenceConstruct", construct},
    {"SequenceEmpty", empty},
    {"SequenceErase", erase},
    {"SequenceInsert", insert},
    {"SequenceLength", length},
    {"SplitToSequence", split_to_sequence},
});

}  // namespace

std::span<const Operator> sequence_operators() { return kSequenceOperators; }

}  // namespace dwell::onnx
