#pragma once

#include "cpu/allocation.h"
#include "cpu/conv/geometry.h"
#include "cpu/target.h"

namespace dwell::cpu {

/// The blocks of depthwise.h for one row phase and one column phase, as [blocks, bytes].
Tensor pack_depthwise(const Node& conv, Target target, const Phase& rows, const Phase& columns,
                      Slab& slab);

}  // namespace dwell::cpu
