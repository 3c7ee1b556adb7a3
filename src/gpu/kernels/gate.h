// Spatial means and squeeze-and-excite gates: mean [squeeze excite].
#pragma once

#include "gpu/kernels/kernel.h"

namespace dwell::gpu {

/// Whether one work-group is quicker with both layers than a launch for each would be.
bool is_worth_a_gate(FusedCalls fused_calls, const CodegenContext& context);

/// `rows` is the mean's input, or any image with the same sums.
Dispatch lower_gate(FusedCalls fused_calls, const Descriptor& rows, const CodegenContext& context,
                    const FusedCall* head = nullptr);

/// Whether the mean adds up its floats in the CPU's order, and so shares its kernel with no layer.
/// In a model with 8-bit layers, its last bit may decide a rounding.
bool follows_cpu(const Call& mean, const CodegenContext& context);

}  // namespace dwell::gpu
