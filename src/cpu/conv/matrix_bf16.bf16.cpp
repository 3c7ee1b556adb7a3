#include "cpu/conv/matrix.simd.h"
#include "cpu/conv/staging.simd.h"
#include "cpu/peak.h"

namespace dwell::cpu {
namespace {

struct Bfloat16 : FloatSums {
  DWELL_INLINE static V::I load_input(const std::byte* from) { return V::splat_bytes(from); }
  template <int kLane>
  DWELL_INLINE static Sum multiply_add(Sum sum, V::I x, V::I weights) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(weights), "v"(x));
    return sum;
  }
};

}  // namespace

template <>
MatrixRoutines bf16_matrix_routines<kTarget>() {
  return {.multiply = multiply_floats<Bfloat16>,
          .stage = stage_bfloat16,
          .stage_rounded = stage_copy<2>};
}

template <>
PeakLoop bf16_peak_loop<kTarget>() {
  return spin_multipliers<Bfloat16, 2>;
}

}  // namespace dwell::cpu
