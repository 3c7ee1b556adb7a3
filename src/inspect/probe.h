// What the fronts need to know of a model beyond the public interface.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "formats/read.h"
#include "runtime/engine.h"

namespace dwell {

/// A model that is loaded and planned as `Model` would do it, with its parts in the open.
struct Probe {
  Probe(const std::filesystem::path& path, const LoadOptions& options,
        std::span<const Shape> shapes);

  std::unique_ptr<Engine> engine;
  /// Without any host tail.
  Graph graph;
  std::vector<std::string> output_names;
  std::unique_ptr<Runner> runner;
};

/// The graph before any pass, without what no output needs.
Graph graph_as_read(const std::filesystem::path& path);

/// The nodes whose results depend on the elements of an input, in order.
std::vector<const Node*> varying_nodes(const Graph& graph);

std::vector<Shape> shapes_of(std::span<const Tensor> tensors);

/// Whether a batch gives each image's own results, along axis 0 of every output.
bool keeps_images_apart(const ModelFile& file, const std::vector<std::string>& outputs);

/// How many threads the options allow, whatever the device.
int cpu_threads(const LoadOptions& options);

/// Measures one thread's peak multiply-adds per second at a step's precision on the CPU.
double measure_peak(const std::string& precision);

}  // namespace dwell
