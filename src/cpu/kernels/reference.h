#pragma once

#include "cpu/kernel.h"

namespace dwell::cpu {

/// The kernel that takes any node, by calling its operator's plain loops. It allocates
/// and may throw, so it stays on the calling thread.
void add_reference_kernel(KernelList& kernels);

}  // namespace dwell::cpu
