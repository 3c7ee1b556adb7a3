#include "ops/control/branch.h"
#include "ops/control/loop.h"
#include "ops/shape/concat.h"
#include "ops/shape/reshape.h"
#include "passes/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

/// The Concat that alone reads a carried value, and whose result alone the next turn gets.
const Node* appender(const Graph& body, size_t carried) {
  const Value* before = body.inputs()[1 + carried];
  const Value* after = body.outputs()[1 + carried].value;
  const Node* concat = before->only_user();
  if (concat == nullptr || concat->as<Concat>() == nullptr || concat->inputs.size() != 2 ||
      !after->users.empty() || body.output_indices(after).size() != 1) {
    return nullptr;
  }
  while (const auto* reshape = made_by<Reshape>(after)) {
    after = after->producer->inputs[0];
    if (reshape->rule != Reshape::Rule::identity || after->only_user() == nullptr) return nullptr;
  }
  return after == concat->output() ? concat : nullptr;
}

/// The output that `list` reaches, if nothing reads it on the way but to append to it.
std::optional<size_t> appended_output(const Graph& graph, const Value* list) {
  while (!list->users.empty()) {
    const Node* user = list->only_user();
    if (user == nullptr) return std::nullopt;
    const size_t input = list->read_as[0];
    const auto* reshape = user->as<Reshape>();
    if (const auto* branch = user->as<Branch>(); branch != nullptr && input > 0) {
      const auto reached = [&](int side) {
        return appended_output(*branch->bodies[side], branch->bodies[side]->inputs()[input - 1]);
      };
      const std::optional<size_t> output = reached(0);
      if (!output || output != reached(1)) return std::nullopt;
      list = user->outputs[*output];
    } else if (input == 0 && (user->as<Concat>() != nullptr ||
                              (reshape != nullptr && reshape->rule == Reshape::Rule::identity))) {
      list = user->output();
    } else {
      return std::nullopt;
    }
  }
  const std::span<const size_t> outputs = graph.output_indices(list);
  return outputs.size() == 1 ? std::optional(outputs[0]) : std::nullopt;
}

/// Whether a turn appends to a carried list, any number of times and under any conditions. What it
/// makes of an empty list is then its part.
bool only_appends(const Graph& body, size_t carried) {
  const Value* list = body.inputs()[1 + carried];
  return list->has_shape && list->rank() == 1 && is_free(list->shape[0]) && !list->quantization &&
         !list->users.empty() && appended_output(body, list) == 1 + carried;
}

/// Moves the element at `from` to just before `end`.
template <class List>
void move_behind(List& list, size_t from, size_t end) {
  std::rotate(list.begin() + from, list.begin() + from + 1, list.begin() + end);
}

/// Makes a carried value the last of the joined ones, and returns the loop's new node.
Node* make_joined(Graph& graph, Node& node, size_t carried) {
  Loop loop = *node.as<Loop>();
  Graph body = loop.body().clone();
  const Node* concat = appender(body, carried);
  Value* before = body.inputs()[1 + carried];
  if (concat == nullptr) body.replace(before, body.add_constant(Tensor(before->dtype, {0})));
  std::vector<Output> results = body.outputs();
  Loop::Join& join = loop.joins.emplace_back();
  if (concat != nullptr) {
    join = {concat->as<Concat>()->axis, concat->inputs[1] == before};
    results[1 + carried].value = concat->inputs[join.is_reversed ? 0 : 1];
  }
  move_behind(results, 1 + carried, results.size());
  std::vector<Value*> arguments = body.inputs();
  std::erase(arguments, before);
  body.set_outputs(std::move(results));
  body.list_inputs(std::move(arguments));
  body.sweep();
  loop.bodies = {std::make_shared<const Graph>(std::move(body))};

  std::vector<Value*> inputs = node.inputs;
  std::vector<Value*> outputs = node.outputs;
  move_behind(inputs, Loop::kControls + carried, Loop::kControls + outputs.size());
  move_behind(outputs, carried, outputs.size());
  Node* joined = graph.add_node(loop.copy(), std::move(inputs), node.sources, &node);
  for (size_t index = 0; Value * output : joined->outputs) {
    output->name = outputs[index]->name;
    output->quantization = outputs[index]->quantization;
    graph.replace(outputs[index++], output);
  }
  Graph::remove(node);
  return joined;
}

}  // namespace

void join_appended(Graph& graph) {
  // Each copies the body.
  constexpr size_t kMostJoins = 64;
  for (Node* node : graph.snapshot()) {
    if (node->as<Loop>() == nullptr) continue;
    for (size_t carried = node->as<Loop>()->carried_count(); carried-- > 0;) {
      const Loop& loop = *node->as<Loop>();
      if (loop.joins.size() < kMostJoins &&
          (appender(loop.body(), carried) != nullptr || only_appends(loop.body(), carried))) {
        node = make_joined(graph, *node, carried);
      }
    }
  }
}

}  // namespace dwell::passes
