#include "cpu/conv/matrix.simd.h"
#include "cpu/conv/staging.simd.h"
#include "cpu/peak.h"

namespace dwell::cpu {

template <>
MatrixRoutines f32_matrix_routines<kTarget>() {
  return {multiply_floats<Float32>, stage_copy<sizeof(float)>};
}

template <>
PeakLoop f32_peak_loop<kTarget>() {
  return spin_multipliers<Float32, 1>;
}

}  // namespace dwell::cpu
