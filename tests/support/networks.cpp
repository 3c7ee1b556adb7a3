#include "support/networks.h"

#include <cmath>

#include "graph/tensors.h"
#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "ops/nn/conv.h"
#include "ops/shape/concat.h"
#include "ops/shape/reshape.h"
#include "ops/shape/slice.h"

namespace dwell::test {

Value* Builder::named(Value* value) {
  value->name = text("value", value_count_++);
  return value;
}

std::string Builder::next_source() { return text("node", node_count_++); }

Value* Builder::input(Shape shape, DType dtype) {
  return named(graph.add_input("", dtype, std::move(shape)));
}

Value* Builder::constant(Tensor data) { return named(graph.add_constant(std::move(data))); }

Value* Builder::constant(Shape shape, float low, float high) {
  return constant(random.floats(std::move(shape), low, high));
}

Value* Builder::integers(const Shape& elements) { return constant(make_tensor(elements)); }

Value* Builder::conv(Value* x, int64_t out_channels, const ConvOptions& options) {
  WindowAxis axis = {options.size, options.stride, options.dilation};
  axis.pad_begin = axis.pad_end = options.pad.value_or((axis.extent() - 1) / 2);
  Conv op;
  op.window.axes = {axis, axis};
  op.groups = options.groups;
  op.transposed = options.transposed;
  const int64_t depth = x->shape[1] / options.groups;
  const float bound = std::sqrt(3 / static_cast<float>(depth * axis.size * axis.size));
  return node(std::move(op),
              {x, constant({out_channels, depth, axis.size, axis.size}, -bound, bound),
               constant(Shape{out_channels}, -0.5F, 0.5F)});
}

Value* Builder::depthwise(Value* x, ConvOptions options) {
  options.groups = x->shape[1];
  return conv(x, x->shape[1], options);
}

Value* Builder::relu(Value* x) { return node(unary(Function::clamp, 0, INFINITY), {x}); }
Value* Builder::relu6(Value* x) { return node(unary(Function::clamp, 0, 6), {x}); }
Value* Builder::add(Value* a, Value* b) { return node(binary(Function::add), {a, b}); }
Value* Builder::mul(Value* a, Value* b) { return node(binary(Function::mul), {a, b}); }

Value* Builder::slice(Value* x, int64_t axis, int64_t begin, int64_t end) {
  return node(Slice(), {x, integers({begin}), integers({end}), integers({axis})});
}

Value* Builder::concat(std::vector<Value*> parts, int64_t axis) {
  return node(Concat(axis), std::move(parts));
}

Value* Builder::reshape(Value* x, const Shape& shape) {
  return node(Reshape(Reshape::Rule::target), {x, integers(shape)});
}

Value* Builder::transpose(Value* x, std::vector<int> order) {
  return node(Transpose(std::move(order)), {x});
}

Value* Builder::mean(Value* x, Shape axes, bool keep_dims) {
  Reduce op;
  op.axes = std::move(axes);
  op.keep_dims = keep_dims;
  return node(std::move(op), {x});
}

Graph Builder::finish(const std::vector<Value*>& outputs) {
  std::vector<Output> list;
  list.reserve(outputs.size());
  for (Value* value : outputs) list.push_back({value->name, value});
  graph.set_outputs(std::move(list));
  return std::move(graph);
}

std::vector<Tensor> random_inputs(const Graph& graph, Random& random) {
  std::vector<Tensor> inputs;
  for (const Value* input : graph.inputs())
    inputs.push_back(random.tensor(input->dtype, input->shape));
  return inputs;
}

}  // namespace dwell::test
