// Multiplying by factors per channel on the way to bytes, as a squeeze-and-excite gate, a PReLU or
// a range for each channel does. The steps are too short to hide the interpreter's dispatch, so
// they have a loop of their own, with the same bits.
#pragma once

#include "cpu/kernels/elementwise.h"

namespace dwell::cpu {

inline constexpr int64_t kShortestGate = 64;
inline constexpr int64_t kLongestGate = 2048;

/// For one `mul` or `prelu` step from bytes, or one or two `mul` steps from floats, on a panel of a
/// length within these bounds whose other operands are the same in every run.
template <Target>
FormulaRoutine gate_routine();

}  // namespace dwell::cpu
