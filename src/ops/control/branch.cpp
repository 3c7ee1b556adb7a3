#include "ops/control/branch.h"

#include <algorithm>
#include <unordered_map>

#include "graph/tensors.h"
#include "ops/interpret.h"
#include "ops/rules.h"
#include "ops/shape/reshape.h"

namespace dwell {

std::string Branch::describe() const {
  return text(bodies[1]->nodes().size(), " nodes, or else ", bodies[0]->nodes().size());
}

void Branch::infer(const Node& node) const {
  check_inputs(node, 1 + bodies[0]->inputs().size());
  require(bodies[0]->outputs().size() == bodies[1]->outputs().size(),
          "the branches differ in their number of outputs");
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    const Value& a = *bodies[0]->outputs()[index].value;
    const Value& b = *bodies[1]->outputs()[index].value;
    require(a.dtype == b.dtype, "the branches give ", name_of(a.dtype), " and ", name_of(b.dtype));
    set_output(node, a.dtype, either_shape(a, b), index);
  }
}

std::vector<Tensor> Branch::evaluate(const Node& /*node*/, std::span<const Tensor> inputs) const {
  return interpret(*bodies[side_for(inputs[0])], inputs.subspan(1));
}

bool is_settled_branch(const Node& node) {
  return node.as<Branch>() != nullptr && node.inputs[0]->constant &&
         node.inputs[0]->constant->size() == 1;
}

std::vector<Node*> inline_branch(Graph& graph, Node& branch) {
  const std::shared_ptr<const Graph> body =
      branch.as<Branch>()->bodies[Branch::side_for(*branch.inputs[0]->constant)];
  std::vector<Node*> added;
  // The two sides of the border may take the same bytes for different numbers.
  const auto cross = [&](Value* from, const Value& as) {
    Value* value = graph.add(Reshape(Reshape::Rule::identity), {from}, {}, &branch);
    value->quantization = as.quantization;
    added.push_back(value->producer);
    return value;
  };
  std::unordered_map<const Value*, Value*> twins = {{nullptr, nullptr}};
  for (size_t index = 1; const Value* input : body->inputs()) {
    twins[input] = cross(branch.inputs[index++], *input);
  }
  const auto twin_of = [&](const Value* value) {
    const auto [entry, is_new] = twins.try_emplace(value);
    return is_new ? entry->second = graph.add_twin(*value) : entry->second;
  };
  for (const Node& node : body->nodes()) {
    std::vector<Value*> inputs(node.inputs.size());
    std::ranges::transform(node.inputs, inputs.begin(), twin_of);
    added.push_back(graph.add_twin(node, std::move(inputs), &branch));
    for (size_t index = 0; const Value* output : node.outputs) {
      (twins[output] = added.back()->outputs[index++])->name.clear();
    }
  }
  for (size_t index = 0; Value * output : branch.outputs) {
    Value* result = cross(twin_of(body->outputs()[index++].value), *output);
    result->name = output->name;
    graph.replace(output, result);
  }
  Graph::remove(branch);
  return added;
}

}  // namespace dwell
