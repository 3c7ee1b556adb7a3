#pragma once

#include <span>

#include "cpu/allocation.h"
#include "cpu/conv/matrix_input.h"

namespace dwell::cpu {

/// The strips of matrix.h, as [groups, strips, bytes].
Tensor pack_strips(const Node& conv, const MatrixFormat& format,
                   std::span<const int32_t> weight_order, Slab& slab);

/// Whether the strips of an 8-bit convolution leave a zero point in its weights.
bool needs_pixel_sums(const Node& conv);

}  // namespace dwell::cpu
