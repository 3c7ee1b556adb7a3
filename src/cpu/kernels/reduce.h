// Reductions along neighbouring axes, and the index of an extreme, on adjacent fibers.
#pragma once

#include "cpu/kernels/fibers.h"
#include "ops/math/reduce.h"

namespace dwell::cpu {

struct Search {
  bool smallest = false;
  bool last_of_equals = false;
  bool has_wide_indices = true;
};

using SearchRoutine = void (*)(const Bundle& bundle, Search search);

struct ReduceRoutines {
  void (*reduce_f32)(const Bundle& bundle, Reduce::Kind kind, bool reproducible);
  /// For fibers whose own elements are adjacent.
  void (*reduce_along)(const Bundle& bundle, Reduce::Kind kind, bool reproducible);
  SearchRoutine search_f32;
  SearchRoutine search_u8;
};

template <Target>
ReduceRoutines reduce_routines();

void add_reduce_kernels(KernelList& kernels, const TargetSet& targets);

}  // namespace dwell::cpu
