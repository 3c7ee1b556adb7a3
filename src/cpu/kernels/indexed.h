// The gathers, and the scatters that undo them. Exporters expand one index over a whole row, so the
// indices are read as a view, and such a row moves in one piece.
#pragma once

#include "cpu/kernel.h"

namespace dwell::cpu {

void add_indexed_kernel(KernelList& kernels);

}  // namespace dwell::cpu
