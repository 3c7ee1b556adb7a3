// Attention for a few queries at a time, whose scores never leave the cache.
#pragma once

#include "cpu/kernel.h"

namespace dwell::cpu {

void add_attention_kernels(KernelList& kernels, const TargetSet& targets);

}  // namespace dwell::cpu
