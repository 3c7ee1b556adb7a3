// The mean or the sum over rows and columns, as a stage that sums each row. Fused behind its
// producer, it reads rows that are still in cache; and the order of the sums does not depend on the
// threads.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/kernel.h"

namespace dwell::cpu {

struct PixelRun {
  const std::byte* data = nullptr;
  int64_t pitch = 0;
  int64_t pixels = 0;
  int channels = 0;
};

/// Each writes one 32-bit sum per channel.
struct MeanRoutines {
  void (*sum_floats)(const PixelRun&, void* sums);
  void (*sum_bytes)(const PixelRun&, void* sums);
  /// Adds up rows' sums, and makes them the mean: over `pixels`.
  void (*finish_floats)(const PixelRun&, float pixels, void* means);
  /// Less `offset`, times `scale`, rounded, plus `zero_point`.
  void (*finish_bytes)(const PixelRun&, int32_t offset, float scale, int zero_point, void* means);
};

template <Target>
MeanRoutines mean_routines();

/// Whether these kernels take the node.
bool is_image_mean(const Node& node);

void add_mean_kernels(KernelList& kernels, const TargetSet& targets);

}  // namespace dwell::cpu
