// Comparisons, selections and the casts that cannot saturate, as maps. Memory bounds them, so their
// loops are compiled once, for the baseline's vectors.
#pragma once

#include "cpu/kernel.h"

namespace dwell::cpu {

void add_mask_kernel(KernelList& kernels, const TargetSet& targets);

}  // namespace dwell::cpu
