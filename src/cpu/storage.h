#pragma once

#include "plan/plan.h"

namespace dwell::cpu {

/// The type in the descriptor of a float32 value that is stored as bfloat16.
inline constexpr DType kBfloat16 = DType::i16;

/// Stores those of the arena's tensors in bfloat16 that some layer would round to it anyway, where
/// all the kernels around them can.
void store_in_bfloat16(Plan& plan);

}  // namespace dwell::cpu
