#pragma once

#include <memory>

#include "cpu/conv/matrix_input.h"
#include "cpu/stage.h"

namespace dwell::cpu {

/// Runs a pointwise, dense, grouped or transposed convolution on the routines of matrix.h.
std::unique_ptr<Stage> make_matrix_stage(const Call& call, const MatrixFormat& format,
                                         Context& context);

/// The share of its products that the stage computes. A dilated filter may skip many in the
/// padding.
double computed_share(const ConvGeometry& geometry, const MatrixFormat& format);

}  // namespace dwell::cpu
