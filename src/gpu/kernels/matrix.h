#pragma once

#include "gpu/kernels/kernel.h"

namespace dwell::gpu {

/// The estimated time of a convolution's fused call, alone in matrix.cl.
double matrix_cycles(const FusedCall& fused, const CodegenContext& context);
/// Whether matrix.cl can run the elementwise fused call `head` on its way to the convolution.
bool can_take_head(const FusedCall& head, const FusedCall& fused, const CodegenContext& context);
/// Whether `head` quantizes an image that the convolution reads faster as floats, as a first layer
/// with a small window does. It may also be the expansion of a block.
bool gains_by_quantizing(const FusedCall& head, const FusedCall& fused,
                         const CodegenContext& context);
/// Whether `head` is a norm that the pointwise convolution can run, in less time than the two take
/// apart. Each column of its work-groups then measures the pixels again.
bool gains_by_norm_head(const FusedCall& head, const FusedCall& fused,
                        const CodegenContext& context);

}  // namespace dwell::gpu
