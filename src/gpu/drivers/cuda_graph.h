#pragma once

#include <vector>

#include "gpu/drivers/driver.h"

namespace dwell::gpu::cuda {

struct Queue {
  void* context = nullptr;
  void* stream = nullptr;
  /// Whether a kernel may start while the one before it still runs.
  bool starts_early = false;
};

/// Replays the launches as one CUDA graph.
Recording record_graph(const Queue& queue, std::vector<Launch> launches);

}  // namespace dwell::gpu::cuda
