// Reads the tensors that a plan stores, without changing its kernels, layouts or fusion: a copy of
// it runs once more, with each buffer of the arena in memory of its own.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dwell/model.h"
#include "graph/graph.h"

namespace dwell {

struct Capture {
  /// The value's name and quantization, and the file's nodes that make it.
  std::string name;
  std::optional<Quantization> quantization;
  std::vector<std::string> sources;
  /// Dense and planar, for the whole batch.
  Tensor stored;
  /// The same by the reference implementations, on the same optimized graph.
  Tensor interpreted;
  /// The last step that writes it.
  std::optional<size_t> step;
};

struct CapturedRun {
  /// Those of the ordinary run.
  std::vector<Tensor> outputs;
  /// Leaves out what the bodies of nodes compute.
  std::vector<Capture> tensors;
};

CapturedRun capture_run(const Model& model, std::span<const Tensor> inputs);

/// Runs the reference implementations, for these outputs of the graph's nodes and these inputs.
std::vector<Tensor> interpret_values(const Graph& graph, std::span<const Value* const> values,
                                     std::span<const Tensor> inputs);

}  // namespace dwell
