#include "ops/interpret.h"

#include <algorithm>

#include "base/errors.h"
#include "ops/control/branch.h"
#include "ops/folding.h"
#include "ops/shape/reshape.h"

namespace dwell {
namespace {

void set_input_shape(Value& input, const Shape& shape) {
  const bool fits_rank = !input.has_shape || input.shape.size() == shape.size();
  if (!fits_rank || std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
    fail<InputError>("input '", input.name, "' of ", to_string(input.shape),
                     " cannot take the shape ", to_string(shape));
  }
  input.shape = shape;
  input.has_shape = true;
}

enum class Goal { plan, results };

/// Detaches the node, leaves its outputs in place as constants, and frees what only it still read.
void fold(Node& node, std::vector<Tensor> results) {
  for (size_t index = 0; index < results.size(); ++index) {
    Value& output = *node.outputs[index];
    output.has_shape = true;
    output.shape = results[index].shape();
    output.constant = std::move(results[index]);
    output.is_specialized = true;
    output.producer = nullptr;
  }
  const std::vector<Value*> read = node.inputs;
  Graph::set_inputs(node, {});
  node.op.reset();
  for (Value* input : read) {
    if (input != nullptr && input->users.empty() && !input->is_output) input->constant.reset();
  }
}

/// Infers the node again, and folds it if it can.
void settle(Node& node, Goal goal) {
  blame_inputs(node, [&] {
    for (Value* output : node.outputs) output->has_shape = true;
    node.op->infer(node);
    if (node.as<ShapeOf>() != nullptr || has_constant_inputs(node)) {
      if (goal == Goal::results) return fold(node, interpreted_outputs(node));
      if (!is_left_to_run(node)) return fold(node, folded_outputs(node));
    }
    for (const Value* output : node.outputs) {
      require<UnsupportedError>(output->has_shape && is_static(output->shape),
                                "the output's shape depends on the values of an input");
    }
  });
}

void settle_for_plan(Graph& graph, const std::vector<Node*>& nodes) {
  for (Node* node : nodes) {
    if (!node->op) continue;
    is_settled_branch(*node) ? settle_for_plan(graph, inline_branch(graph, *node))
                             : settle(*node, Goal::plan);
  }
}

Graph with_inputs(const Graph& graph, std::span<const Shape> shapes,
                  std::span<const Tensor> fixed) {
  require<InputError>(shapes.size() + fixed.size() == graph.inputs().size(), "the model takes ",
                      graph.inputs().size(), " inputs, not ", shapes.size() + fixed.size());
  Graph copy = graph.clone();
  std::vector<Value*> inputs = copy.inputs();
  for (size_t index = 0; const Shape& shape : shapes) set_input_shape(*inputs[index++], shape);
  for (size_t index = shapes.size(); const Tensor& tensor : fixed) {
    Value& input = *inputs[index++];
    require<InputError>(tensor.dtype() == input.dtype, "input '", input.name, "' must be ",
                        name_of(input.dtype), ", not ", name_of(tensor.dtype()));
    set_input_shape(input, tensor.shape());
    input.constant = tensor;
    input.is_specialized = true;
  }
  inputs.resize(shapes.size());
  copy.list_inputs(std::move(inputs));
  return copy;
}

}  // namespace

Graph specialize(const Graph& graph, std::span<const Shape> input_shapes,
                 std::span<const Tensor> fixed) {
  Graph copy = with_inputs(graph, input_shapes, fixed);
  settle_for_plan(copy, copy.snapshot());
  copy.sweep();
  return copy;
}

std::vector<Tensor> interpret(const Node& node, std::span<const Tensor> inputs) {
  return blame_inputs(node, [&] { return node.op->evaluate(node, inputs); });
}

// With its inputs as constants, the whole graph folds.
std::vector<Tensor> interpret(const Graph& graph, std::span<const Tensor> inputs,
                              const std::function<void()>& after_each_node) {
  Graph copy = with_inputs(graph, {}, inputs);
  for (Node* node : copy.snapshot()) {
    settle(*node, Goal::results);
    if (after_each_node) after_each_node();
  }
  std::vector<Tensor> outputs;
  outputs.reserve(copy.outputs().size());
  for (const Output& output : copy.outputs()) outputs.push_back(output.value->constant_elements());
  return outputs;
}

}  // namespace dwell
