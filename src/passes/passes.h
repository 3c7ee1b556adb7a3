#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace dwell {

struct PassOptions {
  /// The tensors to keep. Empty means the file's outputs.
  std::vector<std::string> outputs;
  /// Without it, only the passes that define the results run: those that trim the graph and give
  /// it its integer form.
  bool optimize = true;
  /// If not empty, receives the graph as read and after each pass.
  std::filesystem::path dump_folder;
  /// The last pass to run for speed, by its number among the dumps.
  std::optional<int> stop_after;
};

/// Runs the passes in order, and verifies the graph after each that changes its wiring. Then does
/// the same for the bodies of its nodes.
void run_passes(Graph& graph, const PassOptions& options);

}  // namespace dwell
