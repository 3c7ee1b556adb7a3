#include <unordered_set>

#include "base/errors.h"
#include "passes/list.h"

namespace dwell::passes {
namespace {

std::vector<Output> find_tensors(Graph& graph, const std::vector<std::string>& names) {
  auto values = graph.by_name();
  for (const Output& output : graph.outputs()) values[output.name] = output.value;
  std::unordered_set<std::string_view> asked;
  std::vector<Output> found;
  for (const std::string& name : names) {
    require<InputError>(asked.insert(name).second, "output '", name, "' is asked for twice");
    require<InputError>(values.contains(name), "the model has no tensor named '", name, "'");
    found.push_back({name, values.at(name)});
  }
  return found;
}

}  // namespace

void trim(Graph& graph, const std::vector<std::string>& outputs) {
  if (!outputs.empty()) graph.set_outputs(find_tensors(graph, outputs));
  graph.sweep();
}

}  // namespace dwell::passes
