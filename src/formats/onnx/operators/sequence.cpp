// Operators that make or read a sequence of tensors.
#include <array>

#include "formats/onnx/operators.h"
#include "formats/onnx/tensor_data.h"
#include "ops/math/accumulate.h"
#include "ops/rules.h"
#include "ops/shape/gather.h"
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

/// `split` is the size of every piece but the last, or a list of all sizes.
Value* split_to_sequence(Translation& node) {
  Value* x = node.input(0);
  const int axis = normalize_axis(node.attributes.integer("axis").value_or(0), rank_of(*x));
  const bool keeps_axis = node.attributes.flag("keepdims", true);
  Value* total = node.size_along(x, axis);
  Value* split = node.optional_input(1);
  if (split == nullptr) {
    return node.give(Sequence::generate(
        node, x->dtype, total, [&](const Builder& builder, const auto& capture, Value* position) {
          Value* index = keeps_axis ? builder.reshape(position, {1}) : position;
          return builder.move(Gather(axis), {capture(x), index});
        }));
  }

  split = node.cast(split, DType::i64);
  const bool is_list = rank_of(*split) > 0;
  if (split->constant) {
    const Shape sizes = to_vector<int64_t>(*split->constant);
    int64_t sum = 0;
    for (const int64_t size : sizes) sum += element_count(std::array{size});
    require(is_list ? may_equal(sum, x->shape[axis]) : sum > 0, "a size of ",
            to_string(std::array{x->shape[axis]}), " does not split into ", to_string(sizes));
  }
  Value* ends = is_list ? node.precompute(node.add(Accumulate(), {split})) : nullptr;
  Value* count = is_list ? node.shape_of(split) : nullptr;
  if (!is_list) {
    Value* spare = node.combine(Function::sub, split, node.list({1}));
    count = node.combine(Function::div, node.combine(Function::add, total, spare), split);
  }
  return node.give(Sequence::generate(
      node, x->dtype, count, [&](const Builder& builder, const auto& capture, Value* position) {
        Value* index = builder.reshape(position, {1});
        Value* size = is_list ? builder.add(Gather(0), {capture(split), index}) : capture(split);
        Value* end =
            is_list ? builder.add(Gather(0), {capture(ends), index})
                    : builder.combine(Function::mul, size,
                                      builder.combine(Function::add, index, builder.list({1})));
        Value* begin = builder.combine(Function::sub, end, size);
        return builder.move(Slice(), {capture(x), begin, end, builder.list({axis})});
      }));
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
