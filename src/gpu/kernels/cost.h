// Tilings are chosen by an estimate of their time, from counts of what one work-group does.
#pragma once

#include <limits>

#include "gpu/code/epilogue.h"
#include "gpu/kernels/prices.h"

namespace dwell::gpu {

struct Work {
  int64_t groups = 0;
  int64_t warps = 0;
  int64_t registers = 0;
  int64_t local_bytes = 0;
  /// By all the warps of a group.
  double instructions = 0;
  /// Accesses of 128 bytes to local memory and the first-level cache.
  double transfers = 0;
  double matrix_instructions = 0;
  /// What a group reads from the second-level cache.
  double cache_bytes = 0;
  /// Loads that a group has to wait for, one after another.
  double waits = 0;
  double barriers = 0;
  /// What all groups together read from and write to memory.
  double memory_bytes = 0;

  /// Counts `products` calls of `multiply`, which share `fragments` of weights and `tiles` of
  /// pixels.
  void add_products(double products, double fragments, double tiles, Type type, const Facts& facts);
};

/// The warps of the smallest group to try: as `wanted`, unless the device allows fewer.
inline int64_t fewest_warps(int wanted, const Facts& facts) {
  return ceil_div(facts.threads_up_to(wanted * kWarpThreads), kWarpThreads);
}

/// How many groups fit on a unit at once. 0 if the device cannot run one.
int resident_groups(const Work& work, const Facts& facts);
/// Infinite if the device cannot run it.
double cycles_of(const Work& work, const Facts& facts, const Prices& prices = kPrices);

/// Ends the source of a kernel whose tiling was chosen by `work`, which counts typical groups.
Dispatch finish_tiled(Source& source, int64_t groups, const Work& work);

template <class Tiling>
struct Cheapest {
  Tiling tiling = {};
  Work work;
  double cycles = std::numeric_limits<double>::infinity();

  void offer(const Tiling& other, const Work& its_work, const Facts& facts) {
    const double its_cycles = cycles_of(its_work, facts);
    if (its_cycles < cycles) *this = {other, its_work, its_cycles};
  }
};

/// The shape to choose tiles for. Batches fall into four classes, and free sizes all count as
/// one, so that another input shape can use the same kernels.
Shape typical_shape(Shape image, const CodegenContext& context);

/// The same for a count that grows with the model's batch.
int64_t typical_count(int64_t count, const CodegenContext& context);

/// About how many instructions the fused call's epilogue spends on a quad.
double epilogue_instructions(const FusedCall& fused, Type type);

}  // namespace dwell::gpu
