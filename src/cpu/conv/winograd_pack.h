#pragma once

#include "cpu/allocation.h"
#include "graph/graph.h"

namespace dwell::cpu::winograd {

/// The transformed filters as strips of matrix.h, [products, strips, bytes]. Products are in the
/// order of the transformed tile's columns.
Tensor pack_filters(const Node& conv, int64_t lanes, Slab& slab);

}  // namespace dwell::cpu::winograd
