#include "cpu/conv/matrix.simd.h"
#include "cpu/conv/staging.simd.h"
#include "cpu/peak.h"

namespace dwell::cpu {
namespace {

/// Gives the bits of the targets that have FMA. Wider tiles would be no faster.
struct EmulatedFloat32 : Float32 {
  static constexpr int kMostVectors = 1;
  static constexpr int kSpareRegisters = 10;
  static constexpr bool kEmulatesFma = true;

  template <int kLane>
  DWELL_INLINE static Sum multiply_add(Sum sum, V::F x, V::I weights) {
    return V::fma<true>(x, V::as_floats(weights), sum);
  }
  template <int kPixels, int kVectors>
  DWELL_INLINE static void finish(Sum (&sums)[kPixels][kVectors], const MatrixBlock& block,
                                  const std::byte* /*strips*/, int64_t first, int channel) {
    finish_floats<true>(sums, block.finish, first, channel);
  }
};

void multiply_float32(const MatrixBlock& block) {
  using Reproducible = std::conditional_t<V::kHasFma, Float32, EmulatedFloat32>;
  if (block.finish.reproducible) return multiply_floats<Reproducible>(block);
  multiply_floats<Float32>(block);
}

}  // namespace

template <>
MatrixRoutines f32_matrix_routines<kTarget>() {
  return {multiply_float32, stage_copy<sizeof(float)>};
}

template <>
PeakLoop f32_peak_loop<kTarget>() {
  return spin_multipliers<Float32, 1>;
}

}  // namespace dwell::cpu
