// Twice the registers of AVX2 make a tile twice as tall for layers of 8, 24 or 40 channels.
#include "cpu/conv/matrix.simd.h"
#include "cpu/conv/staging.simd.h"

namespace dwell::cpu {

template <>
MatrixRoutines f32_matrix_routines<kTarget>() {
  return {multiply_floats<Float32>, stage_copy<sizeof(float)>};
}

}  // namespace dwell::cpu
