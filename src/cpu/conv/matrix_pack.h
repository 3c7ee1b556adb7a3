#pragma once

#include <span>

#include "cpu/allocation.h"
#include "cpu/conv/matrix_input.h"

namespace dwell::cpu {

/// Lets `pack_strips` free the large weights of the graph's convolutions.
void make_weights_releasable(Graph& graph);

/// The strips of matrix.h, as [groups, strips, bytes]. If they hold all of some releasable weights
/// without loss, they take their place.
Tensor pack_strips(const Node& conv, const MatrixFormat& format,
                   std::span<const int32_t> weight_order, Slab& slab);

/// Whether the strips of an 8-bit convolution leave a zero point in its weights.
bool needs_pixel_sums(const Node& conv, const MatrixFormat& format);

}  // namespace dwell::cpu
