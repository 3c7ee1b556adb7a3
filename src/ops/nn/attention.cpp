#include "ops/nn/attention.h"

#include <algorithm>

#include "ops/interpret.h"
#include "ops/math/elementwise.h"
#include "ops/math/matmul.h"
#include "ops/nn/softmax.h"
#include "ops/rules.h"

namespace dwell {
namespace {

/// Without the two axes of the matrices.
Shape leading_axes(const Shape& shape) {
  return {shape.begin(), shape.end() - std::min<int64_t>(std::ssize(shape), 2)};
}

}  // namespace

std::string Attention::describe() const { return {}; }

void Attention::infer(const Node& node) const {
  check_inputs(node, 3, 1);
  Shape shape;
  for (const Value* input : node.inputs) {
    if (input == nullptr) continue;
    check_type(*input, {DType::f32}, "attention");
    require(input->has_shape && (input->rank() >= 2 || input == node.input(kBias)),
            "attention takes matrices");
    shape = broadcast(shape, leading_axes(input->shape));
  }
  const auto rows = [&](int input) { return node.inputs[input]->shape.end()[-2]; };
  const auto columns = [&](int input) { return node.inputs[input]->shape.back(); };
  require(may_equal(columns(kQueries), rows(kKeys)) && may_equal(columns(kKeys), rows(kValues)),
          "the queries, keys and values do not fit each other");
  if (const Value* bias = node.input(kBias)) {
    const Shape scores = {rows(kQueries), columns(kKeys)};
    require(std::ranges::equal(std::span<const int64_t>(broadcast(bias->shape, scores)).last(2),
                               scores, may_equal),
            "a bias of ", to_string(bias->shape), " does not fit scores of ", to_string(scores));
  }
  shape.insert(shape.end(), {rows(kQueries), columns(kValues)});
  set_output(node, DType::f32, std::move(shape));
  MemoryLimit::check_work(work(node));
}

double Attention::work(const Node& node) const {
  const Shape& keys = node.inputs[kKeys]->shape;
  if (!is_static(keys)) return 0;
  const auto outputs = static_cast<double>(std::max<int64_t>(node.output()->shape.back(), 1));
  return Op::work(node) * static_cast<double>(keys.back()) *
         (1 + (static_cast<double>(keys.end()[-2]) / outputs));
}

std::vector<Tensor> Attention::evaluate(const Node& node, std::span<const Tensor> inputs) const {
  Graph graph;
  const auto given = [&](int input) { return graph.add_constant(inputs[input]); };
  Value* scores = graph.add(MatMul(), {given(kQueries), given(kKeys)});
  if (node.input(kBias) != nullptr)
    scores = graph.add(binary(Function::add), {scores, given(kBias)});
  Softmax softmax;
  softmax.axis = -1;
  graph.set_outputs(
      {{.value = graph.add(MatMul(), {graph.add(softmax, {scores}), given(kValues)})}});
  return interpret(graph, {});
}

}  // namespace dwell
