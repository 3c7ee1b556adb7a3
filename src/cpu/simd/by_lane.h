// Multiplying a whole vector by four bytes of input, as a matrix tile does.
//
// x86 repeats the four bytes in every lane as it loads them. NEON names a lane in the multiply, so
// one load serves four of them.
#pragma once

#include "cpu/simd/vector.h"

namespace dwell::cpu {
inline namespace DWELL_TARGET {

#ifdef __aarch64__

inline constexpr int kOperandLanes = 4;

DWELL_INLINE V::I load_operand(const void* from) {
  float four = 0;
  std::memcpy(&four, from, sizeof four);
  // The other lanes are never read. Saying so leaves a plain load, which takes no vector port.
  V::I operand;
  asm("" : "=w"(operand) : "0"(four));
  return operand;
}
DWELL_INLINE V::F load_operand(const float* from) {
  return V::as_floats(load_operand(static_cast<const void*>(from)));
}

// Of an intrinsic whose lane is used twice, GCC 12 makes a broadcast.
template <int kLane>
DWELL_INLINE V::F fma_by_lane(V::F operand, V::F b, V::F sum) {
  asm("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sum) : "w"(b), "w"(operand), "i"(kLane));
  return sum;
}

/// Without a dot product, `b` holds the first value of each lane's pair and then the second.
template <int kLane>
DWELL_INLINE V::I dot_by_lane(V::I sum, V::I operand, V::I b) {
  if constexpr (V::kDotDepth == 4) {
    asm("sdot %0.4s, %1.16b, %2.4b[%3]" : "+w"(sum) : "w"(b), "w"(operand), "i"(kLane));
  } else {
    asm("smlal %0.4s, %1.4h, %2.h[%3]" : "+w"(sum) : "w"(b), "x"(operand), "i"(2 * kLane));
    asm("smlal2 %0.4s, %1.8h, %2.h[%3]" : "+w"(sum) : "w"(b), "x"(operand), "i"((2 * kLane) + 1));
  }
  return sum;
}

/// `dot_by_lane` for pairs of 16-bit values, where the target has no dot product.
template <int kLane>
DWELL_INLINE V::I dot_pairs_by_lane(V::I sum, V::I operand, V::I b) {
  return dot_by_lane<kLane>(sum, operand, b);
}

#else

/// The lanes of an operand that a multiply can name.
inline constexpr int kOperandLanes = 1;

/// An operand whose lane 0 is these four bytes.
DWELL_INLINE V::I load_operand(const void* from) { return V::splat_bytes(from); }
DWELL_INLINE V::F load_operand(const float* from) { return V::splat(*from); }

template <int kLane>
DWELL_INLINE V::F fma_by_lane(V::F operand, V::F b, V::F sum) {
  return V::fma(operand, b, sum);
}

template <int kLane>
DWELL_INLINE V::I dot_by_lane(V::I sum, V::I operand, V::I b) {
  return V::dot(sum, operand, b);
}

/// The same for pairs of 16-bit values, whatever `dot` takes.
template <int kLane>
DWELL_INLINE V::I dot_pairs_by_lane(V::I sum, V::I operand, V::I b) {
#ifdef __AVX512VNNI__
  asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(operand), "vm"(b));
  return sum;
#elif defined(__AVXVNNI__)
  asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum) : "x"(operand), "xm"(b));
  return sum;
#else
  return V::dot(sum, operand, b);
#endif
}

#endif

}  // namespace DWELL_TARGET
}  // namespace dwell::cpu
