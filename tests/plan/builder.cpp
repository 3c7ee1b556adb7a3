#include "plan/builder.h"

#include <utility>

#include "graph/tensors.h"
#include "ops/math/elementwise.h"
#include "ops/nn/conv.h"
#include "ops/nn/softmax.h"
#include "ops/shape/concat.h"
#include "ops/shape/gather.h"
#include "ops/shape/reshape.h"
#include "ops/shape/slice.h"

namespace dwell::test {

template <class Kind>
Value* PlanBuilder::node(Kind op, std::vector<Value*> inputs) {
  std::string name = text(op.name(), graph_.nodes().size());
  return graph_.add(std::move(op), std::move(inputs), {std::move(name)});
}

Value* PlanBuilder::integers(const Shape& elements) {
  return graph_.add_constant(make_tensor(elements));
}

Value* PlanBuilder::input(Shape shape) {
  return graph_.add_input(text("input", graph_.inputs().size()), DType::f32, std::move(shape));
}

Value* PlanBuilder::constant(Shape shape) {
  return graph_.add_constant(random_.floats(std::move(shape)));
}

Value* PlanBuilder::image(const Shape& shape) {
  return transpose(input({shape[0], shape[2], shape[3], shape[1]}), {0, 3, 1, 2});
}

Value* PlanBuilder::conv(Value* x, int64_t channels) {
  return node(Conv(), {x, constant({channels, x->shape[1], 1, 1})});
}

Value* PlanBuilder::pool(Value* x, Pool::Kind kind) {
  Pool op;
  op.kind = kind;
  op.window.axes.fill({.size = 2, .stride = 2});
  return node(op, {x});
}

Value* PlanBuilder::tanh(Value* x) { return node(unary(Function::tanh), {x}); }
Value* PlanBuilder::add(Value* a, Value* b) { return node(binary(Function::add), {a, b}); }
Value* PlanBuilder::softmax(Value* x) { return node(Softmax(), {x}); }

Value* PlanBuilder::reshape(Value* x, const Shape& shape) {
  return node(Reshape(Reshape::Rule::exact_target), {x, integers(shape)});
}

Value* PlanBuilder::transpose(Value* x, std::vector<int> order) {
  return node(Transpose(std::move(order)), {x});
}

Value* PlanBuilder::expand(Value* x, const Shape& shape) {
  return node(Expand(), {x, integers(shape)});
}

Value* PlanBuilder::slice(Value* x, int64_t axis, int64_t begin, int64_t end, int64_t step) {
  return node(Slice(), {x, integers({begin}), integers({end}), integers({axis}), integers({step})});
}

Value* PlanBuilder::gather(Value* x, int64_t axis, const Tensor& indices) {
  return node(Gather(axis), {x, graph_.add_constant(indices)});
}

Value* PlanBuilder::concat(std::vector<Value*> parts, int64_t axis) {
  return node(Concat(axis), std::move(parts));
}

const Graph& PlanBuilder::finish(const std::vector<Value*>& outputs) {
  std::vector<Output> named;
  named.reserve(outputs.size());
  for (Value* output : outputs) named.push_back({text("output", named.size()), output});
  graph_.set_outputs(std::move(named));
  return graph_;
}

}  // namespace dwell::test
