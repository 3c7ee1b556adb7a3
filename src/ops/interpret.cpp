#include "ops/interpret.h"

#include <algorithm>
#include <chrono>

#include "base/errors.h"
#include "ops/folding.h"
#include "ops/shape/reshape.h"

namespace dwell {
namespace {

/// Runs `action` for a node that was valid until it met the inputs, which are thus at fault.
template <class Action>
auto blame_inputs(const Node& node, Action action) {
  try {
    return action();
  } catch (const UnsupportedError&) {
    rethrow_in(node.label());
  } catch (const DeviceError&) {
    rethrow_in(node.label());
  } catch (const Error& error) {
    fail<InputError>(node.label(), ": ", error.what());
  }
}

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

Graph with_input_shapes(const Graph& graph, std::span<const Shape> shapes) {
  require<InputError>(shapes.size() == graph.inputs().size(), "the model takes ",
                      graph.inputs().size(), " inputs, not ", shapes.size());
  Graph copy = graph.clone();
  for (size_t index = 0; index < shapes.size(); ++index) {
    set_input_shape(*copy.inputs()[index], shapes[index]);
  }
  return copy;
}

}  // namespace

Graph specialize(const Graph& graph, std::span<const Shape> input_shapes) {
  Graph copy = with_input_shapes(graph, input_shapes);
  for (Node* node : copy.snapshot()) settle(*node, Goal::plan);
  copy.sweep();
  return copy;
}

std::vector<Tensor> interpret(const Node& node, std::span<const Tensor> inputs) {
  return blame_inputs(node, [&] { return node.op->evaluate(node, inputs); });
}

// With its inputs as constants, the whole graph folds.
std::vector<Tensor> interpret(const Graph& graph, std::span<const Tensor> inputs,
                              std::span<double> seconds) {
  std::vector<Shape> shapes(inputs.size());
  std::ranges::transform(inputs, shapes.begin(), &Tensor::shape);
  Graph copy = with_input_shapes(graph, shapes);
  for (size_t index = 0; index < inputs.size(); ++index) {
    Value& input = *copy.inputs()[index];
    require<InputError>(inputs[index].dtype() == input.dtype, "input '", input.name, "' must be ",
                        name_of(input.dtype), ", not ", name_of(inputs[index].dtype()));
    input.constant = inputs[index];
  }
  for (size_t position = 0; Node * node : copy.snapshot()) {
    const auto start = std::chrono::steady_clock::now();
    settle(*node, Goal::results);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    if (!seconds.empty()) seconds[position++] = elapsed.count();
  }
  std::vector<Tensor> outputs;
  outputs.reserve(copy.outputs().size());
  for (const Output& output : copy.outputs()) outputs.push_back(output.value->constant.value());
  return outputs;
}

}  // namespace dwell
