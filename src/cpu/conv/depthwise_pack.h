#pragma once

#include "cpu/allocation.h"
#include "cpu/conv/geometry.h"
#include "cpu/target.h"

namespace dwell::cpu {

/// The blocks of depthwise.h for one row phase and one column phase, as [blocks, bytes]. In 8 bits,
/// one block may hold several `copies` of all the channels.
Tensor pack_depthwise(const Node& conv, Target target, const Phase& rows, const Phase& columns,
                      Slab& slab, int64_t copies = 1);

}  // namespace dwell::cpu
