// The primitives of portable.h that SSE4.1 has instructions for, and the compiler does not find.
#pragma once

#include <smmintrin.h>

#include "cpu/simd/portable.h"

namespace dwell::cpu {
inline namespace DWELL_TARGET {

struct Native : Portable {
  DWELL_INLINE static __m128i raw(I value) { return reinterpret_cast<__m128i>(value); }
  DWELL_INLINE static I lanes(__m128i value) { return reinterpret_cast<I>(value); }

  DWELL_INLINE static F min(F a, F b) { return _mm_min_ps(a, b); }
  DWELL_INLINE static F max(F a, F b) { return _mm_max_ps(a, b); }
  DWELL_INLINE static F at_least(F value, F low) { return max(low, value); }
  DWELL_INLINE static F at_most(F value, F high) { return min(high, value); }
  DWELL_INLINE static I round(F value) { return lanes(_mm_cvtps_epi32(value)); }
  DWELL_INLINE static I round_number(F value) { return round(value); }
  DWELL_INLINE static F floor(F value) { return _mm_floor_ps(value); }

  /// In halving pieces, as there are no masks.
  DWELL_INLINE static I load_bytes(const void* from, int count) {
    const auto* bytes = static_cast<const uint8_t*>(from);
    if (count == 16) return lanes(_mm_loadu_si128(static_cast<const __m128i*>(from)));
    const bool has_half = (count & 8) != 0;
    const uint8_t* rest = bytes + (count & 8);
    uint64_t tail = 0;
    for (int index = (count & 7) - 1; index >= (count & 4); --index)
      tail = (tail << 8) | rest[index];
    if ((count & 4) != 0) {
      uint32_t four = 0;
      std::memcpy(&four, rest, sizeof four);
      tail = (tail << 32) | four;
    }
    const __m128i last = _mm_cvtsi64_si128(static_cast<int64_t>(tail));
    return lanes(has_half ? _mm_unpacklo_epi64(_mm_loadu_si64(from), last) : last);
  }
  DWELL_INLINE static void store_bytes(void* to, I value, int count) {
    auto* bytes = static_cast<uint8_t*>(to);
    __m128i rest = raw(value);
    if (count == 16) return _mm_storeu_si128(static_cast<__m128i*>(to), rest);
    if ((count & 8) != 0) {
      _mm_storeu_si64(bytes, rest);
      rest = _mm_unpackhi_epi64(rest, rest);
      bytes += 8;
    }
    auto tail = static_cast<uint64_t>(_mm_cvtsi128_si64(rest));
    if ((count & 4) != 0) {
      std::memcpy(bytes, &tail, 4);
      tail >>= 32;
      bytes += 4;
    }
    for (int index = 0; index < (count & 3); ++index, tail >>= 8)
      bytes[index] = static_cast<uint8_t>(tail);
  }
  DWELL_INLINE static F load(const float* from, int count) {
    return reinterpret_cast<F>(load_bytes(from, count * 4));
  }
  DWELL_INLINE static void store(float* to, F value, int count) {
    store_bytes(to, reinterpret_cast<I>(value), count * 4);
  }

  DWELL_INLINE static I widen(const uint8_t* from) { return widen(from, kLanes); }
  DWELL_INLINE static I widen(const uint8_t* from, int count) {
    return lanes(_mm_cvtepu8_epi32(raw(load_bytes(from, count))));
  }
  DWELL_INLINE static I widen_pairs(const uint8_t* from) {
    return lanes(_mm_cvtepu8_epi16(_mm_loadu_si64(from)));
  }
  DWELL_INLINE static I widen_pairs(const int8_t* from) {
    return lanes(_mm_cvtepi8_epi16(_mm_loadu_si64(from)));
  }

  DWELL_INLINE static I narrow(I a, I b, I c, I d, int offset) {
    const __m128i offsets = _mm_set1_epi16(static_cast<int16_t>(offset));
    return lanes(_mm_packus_epi16(_mm_adds_epi16(_mm_packs_epi32(raw(a), raw(b)), offsets),
                                  _mm_adds_epi16(_mm_packs_epi32(raw(c), raw(d)), offsets)));
  }
  DWELL_INLINE static I narrow_in_groups(I a, I b, I c, I d, int offset) {
    return narrow(a, b, c, d, offset);
  }

  DWELL_INLINE static I sum_bytes(I value) { return lanes(_mm_sad_epu8(raw(value), __m128i{})); }
  DWELL_INLINE static I zip_high_bytes(I a, I b) {
    return lanes(_mm_unpackhi_epi8(raw(a), raw(b)));
  }
  DWELL_INLINE static I dot(I sum, I a, I b) {
    // Left to itself, g++ adds into a copy and spills it.
    asm("paddd %1, %0" : "+x"(sum) : "x"(_mm_madd_epi16(raw(a), raw(b))));
    return sum;
  }
};

}  // namespace DWELL_TARGET
}  // namespace dwell::cpu
