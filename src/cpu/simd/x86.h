// The vector layer's primitives on x86, at either width. portable.h says what each one does.
#pragma once

// GCC 12 takes the deliberately undefined operands inside its own intrinsics for mistakes.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop

#include <cstdint>
#include <cstring>

#if DWELL_LANES == 16
#define DWELL_BITS 512
#define DWELL_X86(name) _mm512_##name
#else
#define DWELL_BITS 256
#define DWELL_X86(name) _mm256_##name
#endif

namespace dwell::cpu {
inline namespace DWELL_TARGET {

struct Native {
  static constexpr int kLanes = DWELL_BITS / 32;
  static constexpr bool kRoundSaturates = false;
  static constexpr bool kHasFma = true;
  using F = float __attribute__((vector_size(DWELL_BITS / 8)));
  using I = int32_t __attribute__((vector_size(DWELL_BITS / 8)));
  using Raw = long long __attribute__((vector_size(DWELL_BITS / 8)));

  DWELL_INLINE static Raw raw(I value) { return reinterpret_cast<Raw>(value); }
  DWELL_INLINE static I lanes(Raw value) { return reinterpret_cast<I>(value); }

  DWELL_INLINE static F fma(F a, F b, F c) { return DWELL_X86(fmadd_ps)(a, b, c); }
  DWELL_INLINE static F min(F a, F b) { return DWELL_X86(min_ps)(a, b); }
  DWELL_INLINE static F max(F a, F b) { return DWELL_X86(max_ps)(a, b); }
  DWELL_INLINE static F at_least(F value, F low) { return max(low, value); }
  DWELL_INLINE static F at_most(F value, F high) { return min(high, value); }
  DWELL_INLINE static I round(F value) { return lanes(DWELL_X86(cvtps_epi32)(value)); }
  DWELL_INLINE static I round_number(F value) { return round(value); }
  DWELL_INLINE static F floor(F value) {
#if DWELL_BITS == 512
    return _mm512_roundscale_ps(value, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
#else
    return _mm256_floor_ps(value);
#endif
  }

#ifdef __AVX512F__
  static constexpr int kRegisters = 32;
  static constexpr bool kHasMasks = true;

  DWELL_INLINE static I load_bytes(const void* from, int count) {
    return lanes(DWELL_X86(maskz_loadu_epi8)(first(count), from));
  }
  DWELL_INLINE static void store_bytes(void* to, I value, int count) {
    DWELL_X86(mask_storeu_epi8)(to, first(count), raw(value));
  }
  DWELL_INLINE static F load(const float* from, int count) {
    return DWELL_X86(maskz_loadu_ps)(first(count), from);
  }
  DWELL_INLINE static void store(float* to, F value, int count) {
    DWELL_X86(mask_storeu_ps)(to, first(count), value);
  }
  DWELL_INLINE static I widen(const uint8_t* from, int count) {
    return lanes(DWELL_X86(cvtepu8_epi32)(_mm_maskz_loadu_epi8(first(count), from)));
  }
#else
  static constexpr int kRegisters = 16;
  static constexpr bool kHasMasks = false;

  DWELL_INLINE static I load_bytes(const void* from, int count) {
    if (count % 4 != 0) return load_odd_bytes(from, count);
    return lanes(_mm256_maskload_epi32(static_cast<const int*>(from), first(count / 4)));
  }
  /// In halving pieces, because a masked store takes tens of cycles on Zen 3.
  DWELL_INLINE static void store_bytes(void* to, I value, int count) {
    if (count == 32) return _mm256_storeu_si256(static_cast<__m256i*>(to), raw(value));
    if (count == 16) return _mm_storeu_si128(static_cast<__m128i*>(to), low_half(value));
    store_pieces(static_cast<uint8_t*>(to), value, count);
  }
  DWELL_INLINE static F load(const float* from, int count) {
    return _mm256_maskload_ps(from, first(count));
  }
  DWELL_INLINE static void store(float* to, F value, int count) {
    store_bytes(to, reinterpret_cast<I>(value), count * 4);
  }
  DWELL_INLINE static I widen(const uint8_t* from, int count) {
    return lanes(_mm256_cvtepu8_epi32(low_half(load_bytes(from, count))));
  }
#endif

#if DWELL_BITS == 512
  DWELL_INLINE static I widen(const uint8_t* from) {
    return lanes(_mm512_cvtepu8_epi32(_mm_loadu_epi8(from)));
  }
  DWELL_INLINE static I narrow(I a, I b, I c, I d, int offset) {
    const I order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    return lanes(_mm512_permutexvar_epi32(raw(order), raw(narrow_in_groups(a, b, c, d, offset))));
  }
  DWELL_INLINE static int32_t sum_lanes(I value) { return _mm512_reduce_add_epi32(raw(value)); }
#else
  DWELL_INLINE static I widen(const uint8_t* from) {
    return lanes(_mm256_cvtepu8_epi32(_mm_loadu_si64(from)));
  }
  DWELL_INLINE static I narrow(I a, I b, I c, I d, int offset) {
    const I order = {0, 4, 1, 5, 2, 6, 3, 7};
    return lanes(
        _mm256_permutevar8x32_epi32(raw(narrow_in_groups(a, b, c, d, offset)), raw(order)));
  }
  DWELL_INLINE static int32_t sum_lanes(I value) {
    value += __builtin_shufflevector(value, value, 4, 5, 6, 7, 0, 1, 2, 3);
    value += __builtin_shufflevector(value, value, 2, 3, 0, 1, 6, 7, 4, 5);
    return value[0] + value[1];
  }
#endif

  DWELL_INLINE static I widen_pairs(const uint8_t* from) {
    return lanes(DWELL_X86(cvtepu8_epi16)(load_half(from)));
  }
  DWELL_INLINE static I widen_pairs(const int8_t* from) {
    return lanes(DWELL_X86(cvtepi8_epi16)(load_half(from)));
  }
  DWELL_INLINE static I narrow_in_groups(I a, I b, I c, I d, int offset) {
    const Raw offsets = DWELL_X86(set1_epi16)(static_cast<int16_t>(offset));
    const Raw ab = DWELL_X86(adds_epi16)(DWELL_X86(packs_epi32)(raw(a), raw(b)), offsets);
    const Raw cd = DWELL_X86(adds_epi16)(DWELL_X86(packs_epi32)(raw(c), raw(d)), offsets);
    return lanes(DWELL_X86(packus_epi16)(ab, cd));
  }

  DWELL_INLINE static I min_bytes(I a, I b) { return lanes(DWELL_X86(min_epu8)(raw(a), raw(b))); }
  DWELL_INLINE static I max_bytes(I a, I b) { return lanes(DWELL_X86(max_epu8)(raw(a), raw(b))); }
  DWELL_INLINE static I sum_bytes(I value) { return lanes(DWELL_X86(sad_epu8)(raw(value), Raw{})); }
  DWELL_INLINE static I zip_low_bytes(I a, I b) {
    return lanes(DWELL_X86(unpacklo_epi8)(raw(a), raw(b)));
  }
  DWELL_INLINE static I zip_high_bytes(I a, I b) {
    return lanes(DWELL_X86(unpackhi_epi8)(raw(a), raw(b)));
  }

  DWELL_INLINE static I dot_input(I value) { return value; }
  // GCC 12 copies the sums of the dot-product intrinsics between registers, and spills them.
#if defined(__AVX512VNNI__)
  static constexpr int kDotDepth = 4;
  DWELL_INLINE static I dot(I sum, I a, I b) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "vm"(b));
    return sum;
  }
#elif defined(__AVXVNNI__)
  static constexpr int kDotDepth = 4;
  DWELL_INLINE static I dot(I sum, I a, I b) {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "xm"(b));
    return sum;
  }
#else
  static constexpr int kDotDepth = 2;
  DWELL_INLINE static I dot(I sum, I a, I b) {
    asm("vpaddd %1, %0, %0" : "+v"(sum) : "v"(DWELL_X86(madd_epi16)(raw(a), raw(b))));
    return sum;
  }
#endif

 private:
  using Half = long long __attribute__((vector_size(DWELL_BITS / 16)));

  DWELL_INLINE static Half load_half(const void* from) {
    Half value;
    std::memcpy(&value, from, sizeof value);
    return value;
  }

#ifdef __AVX512F__
  DWELL_INLINE static uint64_t first(int count) { return _bzhi_u64(~uint64_t{0}, count); }
#else
  DWELL_INLINE static Raw first(int count) { return raw(I{0, 1, 2, 3, 4, 5, 6, 7} < count); }
  DWELL_INLINE static __m128i low_half(I value) { return _mm256_castsi256_si128(raw(value)); }

  DWELL_INLINE static I load_odd_bytes(const void* from, int count) {
    const auto* bytes = static_cast<const uint8_t*>(from);
    int32_t last = 0;
    for (int index = count - 1; index >= count / 4 * 4; --index) last = (last << 8) | bytes[index];
    const I whole = lanes(_mm256_maskload_epi32(static_cast<const int*>(from), first(count / 4)));
    return whole | ((I{0, 1, 2, 3, 4, 5, 6, 7} == count / 4) & last);
  }

  DWELL_INLINE static void store_pieces(uint8_t* to, I value, int count) {
    __m128i rest = low_half(value);
    if ((count & 16) != 0) {
      std::memcpy(to, &rest, 16);
      rest = _mm256_extracti128_si256(raw(value), 1);
      to += 16;
    }
    if ((count & 8) != 0) {
      _mm_storeu_si64(to, rest);
      rest = _mm_unpackhi_epi64(rest, rest);
      to += 8;
    }
    auto tail = static_cast<uint64_t>(_mm_cvtsi128_si64(rest));
    if ((count & 4) != 0) {
      std::memcpy(to, &tail, 4);
      tail >>= 32;
      to += 4;
    }
    for (int index = 0; index < (count & 3); ++index, tail >>= 8) {
      to[index] = static_cast<uint8_t>(tail);
    }
  }
#endif
};

}  // namespace DWELL_TARGET
}  // namespace dwell::cpu
