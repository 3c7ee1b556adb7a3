#include "cpu/conv/matrix.simd.h"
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

DWELL_INLINE V::I round_pair(V::F low, V::F high) {
  return reinterpret_cast<V::I>(_mm512_cvtne2ps_pbh(high, low));
}

/// An odd count is followed by a zero, which fills its step.
void stage_rounded(const Staging& rows) {
  constexpr int kPiece = 2 * V::kLanes;
  stage_pieces<kPiece, 4, 2>(
      rows, [](const std::byte* from, std::byte* to, int count) DWELL_LAMBDA {
        const auto* floats = reinterpret_cast<const float*>(from);
        if (count == kPiece)
          return V::store_bytes(to, round_pair(V::load(floats), V::load(floats + V::kLanes)));
        const V::F low = V::load(floats, std::min(count, V::kLanes));
        const V::F high = V::load(floats + V::kLanes, std::max(count - V::kLanes, 0));
        V::store_bytes(to, round_pair(low, high), (count + 1) / 2 * 4);
      });
}

}  // namespace

template <>
MatrixRoutines bf16_matrix_routines<kTarget>() {
  return {multiply_floats<Bfloat16>, stage_rounded};
}

template <>
PeakLoop bf16_peak_loop<kTarget>() {
  return spin_multipliers<Bfloat16, 2>;
}

}  // namespace dwell::cpu
