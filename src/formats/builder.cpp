#include "formats/builder.h"

#include <algorithm>
#include <limits>

#include "base/errors.h"
#include "ops/folding.h"
#include "ops/math/cast.h"
#include "ops/math/elementwise.h"
#include "ops/math/quantize.h"
#include "ops/math/range.h"
#include "ops/shape/concat.h"
#include "ops/shape/gather.h"
#include "ops/shape/reshape.h"
#include "ops/shape/slice.h"

namespace dwell {
namespace {

/// Enough for any list of sizes or pads. Weights are left to the passes.
constexpr int64_t kSmallTensor = 32;

bool has_static_shape(const Value& value) { return value.has_shape && is_static(value.shape); }

}  // namespace

Value* Builder::add_node(std::shared_ptr<const Op> op, std::vector<Value*> inputs) const {
  const Node* node = graph_.add_node(std::move(op), std::move(inputs), {source_});
  Value* output = node->output();
  if (!has_static_shape(*output) || element_count(output->shape) > kSmallTensor) return output;
  const bool is_index =
      output->dtype == DType::i32 || output->dtype == DType::i64 || output->dtype == DType::boolean;
  if (is_index && output->elements && is_static(*output->elements)) {
    return constant(dwell::cast(make_tensor(output->shape, *output->elements), output->dtype));
  }
  // The passes look for Dequantize to find the layers that can run in 8 bits.
  return node->as<Dequantize>() != nullptr ? output : precompute(output);
}

Value* Builder::precompute(Value* value) const {
  const Node* node = value->producer;
  if (node == nullptr || !has_static_shape(*value) || !has_constant_inputs(*node)) return value;
  const auto index = std::ranges::find(node->outputs, value) - node->outputs.begin();
  return graph_.add_constant(folded_outputs(*node)[index], value->quantization);
}

Value* Builder::scalar_like(double element, const Value& x) const {
  return constant(dwell::cast(make_scalar(element), x.dtype));
}

Value* Builder::inherit_quantization(Value* value, const Value& source) {
  if (source.quantization && source.quantization->scales.size() == 1) {
    value->quantization = source.quantization;
  }
  return value;
}

Value* Builder::alias(Value* x) const {
  return x->constant ? constant(*x->constant) : move(Reshape(Reshape::Rule::identity), {x});
}

Value* Builder::cast(Value* x, DType dtype) const {
  return x->dtype == dtype ? x : add(Cast(dtype), {x});
}

Value* Builder::round_to(Value* x, DType dtype) const {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const auto range =
      to_vector<float>(dwell::cast(make_tensor<float>({-kInfinity, kInfinity}), dtype));
  return cast(compute({{Function::clamp, range[0], range[1]}, {Function::round}}, {x}), dtype);
}

Value* Builder::compute(Program program, std::vector<Value*> inputs) const {
  const DType dtype = inputs[0]->dtype;
  // Elementwise would read quantized bytes as the real numbers that they stand for.
  for (Value*& input : inputs) {
    if (is_8bit(input->dtype)) input = cast(input, DType::i32);
  }
  return cast(add(Elementwise(std::move(program)), std::move(inputs)), dtype);
}

Value* Builder::apply(Function function, Value* x, float alpha, float beta) const {
  return compute({{.function = function, .alpha = alpha, .beta = beta}}, {x});
}

Value* Builder::combine(Function function, Value* x, Value* y) const {
  return compute({{.function = function, .operand = 1}}, {x, y});
}

Value* Builder::compare(Compare::Kind kind, Value* x, Value* y) const {
  return add(Compare(kind), {x, y});
}

Value* Builder::where(Value* condition, Value* if_true, Value* if_false) const {
  return add(Where(), {condition, if_true, if_false});
}

Value* Builder::reshape(Value* x, const Shape& target) const {
  return move(Reshape(Reshape::Rule::target), {x, list(target)});
}

Value* Builder::slice(Value* x, int64_t axis, int64_t begin, int64_t end) const {
  return move(Slice(), {x, list({begin}), list({end}), list({axis})});
}

Value* Builder::size_along(Value* x, int64_t axis) const {
  return add(Gather(0), {add(ShapeOf(), {x}), list({axis})});
}

Value* Builder::positions(Value* x, int64_t axis) const {
  const int rank = rank_of(*x) - normalize_axis(axis, rank_of(*x));
  return along_first_axis(count_to(size_along(x, axis)), rank);
}

Value* Builder::count_to(Value* count) const {
  return add(Range(), {list({0}), cast(count, DType::i64), list({1})});
}

Value* Builder::reshape_to(Value* x, std::vector<Value*> sizes) const {
  return move(Reshape(Reshape::Rule::exact_target), {x, add(Concat(0), std::move(sizes))});
}

Value* Builder::shape_of(Value* x) const { return add(ShapeOf(), {x}); }

Value* Builder::fill_like(Value* x, Value* number) const {
  return add(Expand(), {number, shape_of(x)});
}

Value* Builder::along_first_axis(Value* list, int64_t rank) const {
  Shape shape(rank, 1);
  shape[0] = -1;
  return reshape(list, shape);
}

Value* Builder::along_channels(Value* list, const Value& x) const {
  require(rank_of(x) >= 2, "the input has no channel axis");
  return precompute(along_first_axis(list, x.rank() - 1));
}

Value* Builder::unsqueeze(Value* x, Shape axes) const {
  return axes.empty() ? x : move(Reshape(Reshape::Rule::unsqueeze, std::move(axes)), {x});
}

Value* Builder::transpose(Value* x, std::vector<int> order) const {
  return move(Transpose(std::move(order)), {x});
}

Value* Builder::reduce(Reduce::Kind kind, Value* x, Shape axes, bool keep_dims) const {
  Reduce op;
  op.kind = kind;
  op.axes = std::move(axes);
  op.keep_dims = keep_dims;
  return add(std::move(op), {x});
}

int rank_of(const Value& value) {
  require<UnsupportedError>(value.has_shape, "the rank of '", value.name,
                            "' depends on the input sizes");
  return value.rank();
}

}  // namespace dwell
