// The vector layer's primitives on AArch64. portable.h says what each one does.
#pragma once

#include <arm_neon.h>

#include <cstdint>
#include <cstring>

#include "cpu/simd/neon_partial.h"

namespace dwell::cpu {
inline namespace DWELL_TARGET {

struct Native {
  static constexpr int kLanes = 4;
  static constexpr int kRegisters = 32;
  static constexpr bool kHasMasks = false;
  static constexpr bool kRoundSaturates = true;
  static constexpr bool kHasFma = true;
  using F = float __attribute__((vector_size(16)));
  using I = int32_t __attribute__((vector_size(16)));

  DWELL_INLINE static uint8x16_t bytes(I value) { return vreinterpretq_u8_s32(value); }
  DWELL_INLINE static I lanes(auto value) { return reinterpret_cast<I>(value); }

  DWELL_INLINE static F fma(F a, F b, F c) { return vfmaq_f32(c, a, b); }
  // `fmin` keeps a NaN on either side and `fminnm` on neither, so these compare and select.
  DWELL_INLINE static F min(F a, F b) { return a < b ? a : b; }
  DWELL_INLINE static F max(F a, F b) { return a > b ? a : b; }
  DWELL_INLINE static F at_least(F value, F low) { return vmaxq_f32(value, low); }
  DWELL_INLINE static F at_most(F value, F high) { return vminq_f32(value, high); }
  /// The conversion alone would make 0 of a NaN.
  DWELL_INLINE static I round(F value) {
    return round_number(vmaxnmq_f32(value, vdupq_n_f32(-0x1p31F)));
  }
  DWELL_INLINE static I round_number(F value) { return vcvtnq_s32_f32(value); }
  DWELL_INLINE static F floor(F value) { return vrndmq_f32(value); }

  DWELL_INLINE static I load_bytes(const void* from, int count) {
    return lanes(load_partial(static_cast<const uint8_t*>(from), count));
  }
  DWELL_INLINE static void store_bytes(void* to, I value, int count) {
    if (__builtin_constant_p(count) != 0) {
      std::memcpy(to, &value, count);
    } else {
      store_partial(static_cast<uint8_t*>(to), vreinterpretq_u64_s32(value), count);
    }
  }
  DWELL_INLINE static F load(const float* from, int count) {
    return reinterpret_cast<F>(load_bytes(from, count * 4));
  }
  DWELL_INLINE static void store(float* to, F value, int count) {
    store_bytes(to, lanes(value), count * 4);
  }

  DWELL_INLINE static I widen(const uint8_t* from) {
    int32_t four = 0;
    std::memcpy(&four, from, sizeof four);
    return widen_first(I{four});
  }
  DWELL_INLINE static I widen(const uint8_t* from, int count) {
    return widen_first(load_bytes(from, count));
  }
  DWELL_INLINE static I widen_pairs(const uint8_t* from) { return lanes(vmovl_u8(vld1_u8(from))); }
  DWELL_INLINE static I widen_pairs(const int8_t* from) { return lanes(vmovl_s8(vld1_s8(from))); }

  DWELL_INLINE static I narrow(I a, I b, I c, I d, int offset) {
    const int16x8_t offsets = vdupq_n_s16(static_cast<int16_t>(offset));
    const int16x8_t ab = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(a), b), offsets);
    const int16x8_t cd = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(c), d), offsets);
    return lanes(vqmovun_high_s16(vqmovun_s16(ab), cd));
  }
  DWELL_INLINE static I narrow_in_groups(I a, I b, I c, I d, int offset) {
    return narrow(a, b, c, d, offset);
  }

  DWELL_INLINE static I min_bytes(I a, I b) { return lanes(vminq_u8(bytes(a), bytes(b))); }
  DWELL_INLINE static I max_bytes(I a, I b) { return lanes(vmaxq_u8(bytes(a), bytes(b))); }
  DWELL_INLINE static int32_t sum_lanes(I value) { return vaddvq_s32(value); }
  DWELL_INLINE static I sum_bytes(I value) { return lanes(vpaddlq_u16(vpaddlq_u8(bytes(value)))); }
  DWELL_INLINE static I zip_low_bytes(I a, I b) { return lanes(vzip1q_u8(bytes(a), bytes(b))); }
  DWELL_INLINE static I zip_high_bytes(I a, I b) { return lanes(vzip2q_u8(bytes(a), bytes(b))); }

  // GCC 12 copies the sums of the intrinsics between registers, and spills them.
#ifdef __ARM_FEATURE_DOTPROD
  static constexpr int kDotDepth = 4;
  DWELL_INLINE static I dot_input(I value) { return lanes(bytes(value) ^ vdupq_n_u8(128)); }
  DWELL_INLINE static I dot(I sum, I a, I b) {
    asm("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
    return sum;
  }
  /// As `dot`, on unsigned bytes.
  DWELL_INLINE static I unsigned_dot(I sum, I a, I b) {
    asm("udot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
    return sum;
  }
#else
  static constexpr int kDotDepth = 2;
  DWELL_INLINE static I dot_input(I value) { return value; }
  /// Adds the products of the 16-bit values in the low or the high halves of a and b.
  template <bool kHigh>
  DWELL_INLINE static I multiply_halves(I sum, I a, I b) {
    if constexpr (kHigh) {  // NOLINT(bugprone-branch-clone): it does not read assembly.
      asm("smlal2 %0.4s, %1.8h, %2.8h" : "+w"(sum) : "w"(a), "w"(b));
    } else {
      asm("smlal %0.4s, %1.4h, %2.4h" : "+w"(sum) : "w"(a), "w"(b));
    }
    return sum;
  }
#endif

 private:
  DWELL_INLINE static I widen_first(I value) {
    return lanes(vmovl_u16(vget_low_u16(vmovl_u8(vget_low_u8(bytes(value))))));
  }
};

}  // namespace DWELL_TARGET
}  // namespace dwell::cpu
