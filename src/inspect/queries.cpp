#include "inspect/queries.h"

#include <algorithm>
#include <unordered_set>

#include "cpu/device.h"
#include "ops/shape/reshape.h"
#include "platform/thread_count.h"
#include "runtime/compiled_model.h"

namespace dwell {

bool keeps_images_apart(const Model& model) {
  const RegionSequence& whole = CompiledModel::of(model).regions();
  return whole.is_direct && whole.regions[0].splits_by_image;
}

bool is_sized_by_values(const Model& model) {
  return !CompiledModel::of(model).regions().is_direct;
}

std::vector<const Node*> varying_nodes(const Graph& graph) {
  std::unordered_set<const Value*> varying(graph.inputs().begin(), graph.inputs().end());
  const auto varies = [&](const Value* value) { return varying.contains(value); };
  std::vector<const Node*> nodes;
  for (const Node& node : graph.nodes()) {
    if (node.as<ShapeOf>() != nullptr || std::ranges::none_of(node.inputs, varies)) continue;
    varying.insert(node.outputs.begin(), node.outputs.end());
    nodes.push_back(&node);
  }
  return nodes;
}

int cpu_threads(const LoadOptions& options) {
  return std::min(options.threads > 0 ? options.threads : default_thread_count(), kMaxThreads);
}

double measure_peak(const std::string& precision) { return cpu::measure_peak(precision); }

}  // namespace dwell
