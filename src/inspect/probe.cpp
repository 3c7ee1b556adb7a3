#include "inspect/probe.h"

#include <algorithm>
#include <unordered_set>

#include "cpu/device.h"
#include "formats/read.h"
#include "ops/shape/reshape.h"
#include "passes/passes.h"
#include "plan/batches.h"
#include "platform/thread_count.h"
#include "runtime/host_tail.h"

namespace dwell {

Probe::Probe(const std::filesystem::path& path, const LoadOptions& options,
             std::span<const Shape> shapes)
    : engine(open_engine(options)), graph(graph_as_read(path)) {
  run_passes(graph, {.outputs = options.outputs, .optimize = engine->optimizes()});
  for (const Output& output : graph.outputs()) output_names.push_back(output.name);
  engine = with_host_tail(std::move(engine), graph);
  runner = engine->prepare(graph, shapes);
}

Graph graph_as_read(const std::filesystem::path& path) {
  Metadata unused;
  Graph graph = read_model(open_model(path), unused);
  graph.sweep();
  return graph;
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

std::vector<Shape> shapes_of(std::span<const Tensor> tensors) {
  std::vector<Shape> shapes(tensors.size());
  std::ranges::transform(tensors, shapes.begin(), &Tensor::shape);
  return shapes;
}

bool keeps_images_apart(const ModelFile& file, const std::vector<std::string>& outputs) {
  Metadata unused;
  Graph graph = read_model(file, unused);
  graph.sweep();
  run_passes(graph, {.outputs = outputs});
  return splits_by_image(graph);
}

int cpu_threads(const LoadOptions& options) {
  return std::min(options.threads > 0 ? options.threads : default_thread_count(), kMaxThreads);
}

double measure_peak(const std::string& precision) { return cpu::measure_peak(precision); }

}  // namespace dwell
