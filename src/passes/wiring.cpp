#include "passes/wiring.h"

namespace dwell::passes {
namespace {

std::vector<const void*> addresses_in(const Graph& graph) {
  std::vector<const void*> addresses;
  for (const Node& node : graph.nodes()) {
    addresses.push_back(&node);
    addresses.push_back(node.op.get());
    for (const Value* input : node.inputs) addresses.push_back(input);
  }
  for (const Output& output : graph.outputs()) addresses.push_back(output.value);
  return addresses;
}

}  // namespace

Wiring::Wiring(const Graph& graph) : addresses_(addresses_in(graph)) {
  ops_.reserve(graph.nodes().size());
  for (const Node& node : graph.nodes()) ops_.push_back(node.op);
}

bool Wiring::matches(const Graph& graph) const { return addresses_in(graph) == addresses_; }

}  // namespace dwell::passes
