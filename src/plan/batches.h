#pragma once

#include <array>
#include <cstdint>

#include "plan/plan.h"

namespace dwell {

/// Whether axis 0 of every input and output is one free size, and no node lets one of its indices
/// affect another. Such a graph gives the same results on a batch as on its parts.
bool splits_by_image(const Graph& graph);

/// Neighbouring images of a batch, which one plan works through in rounds.
struct BatchPart {
  /// In each round. 0 stands for the tensors as they are, in one.
  int64_t images = 0;
  int64_t rounds = 1;
  int64_t first_image = 0;
  /// Each member of the team takes rounds of its own, with a plan for one thread.
  bool is_side_by_side = false;
};

/// Cuts a batch whose tensors would leave the cache. `single` is the plan for one image on one
/// thread, and parts without rounds are left over. The cuts depend on the model's `threads`, and
/// not on how many a run gets, as the size of a part may change the last bits.
std::array<BatchPart, 3> split_batch(int64_t batch, const Plan& single, int threads,
                                     int64_t cached_arena_bytes);

}  // namespace dwell
