// Reads the tensors that a plan stores, without changing its kernels, layouts or fusion: it runs
// once more with each buffer of the arena in memory of its own.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "inspect/probe.h"

namespace dwell {

struct Capture {
  const Value* value = nullptr;
  /// Dense and planar, for the whole batch.
  Tensor stored;
  /// The same by the reference implementations, on the same optimized graph.
  Tensor interpreted;
  /// The last step that writes it.
  std::optional<size_t> step;
};

/// Leaves the probe unfit to run.
std::vector<Capture> capture_tensors(Probe& probe, std::span<const Tensor> inputs);

/// Makes these values the outputs of the graph, and runs the reference implementations.
std::vector<Tensor> interpret_values(Graph& graph, std::span<Value* const> values,
                                     std::span<const Tensor> inputs);

}  // namespace dwell
