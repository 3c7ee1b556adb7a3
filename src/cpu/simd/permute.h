// Moving elements into and within a vector, by indices that are known only at run time.
#pragma once

#include "cpu/simd/vector.h"

namespace dwell::cpu {
inline namespace DWELL_TARGET {

using Bytes16 = uint8_t __attribute__((vector_size(16)));

/// Lane i of the result is lane `index[i] % kLanes` of `value`.
DWELL_INLINE V::F permute(V::F value, V::I index) {
#if DWELL_BITS == 512
  return _mm512_permutexvar_ps(V::raw(index), value);
#elif DWELL_BITS == 256
  return _mm256_permutevar8x32_ps(value, V::raw(index));
#elif defined(__aarch64__)
  const V::I byte_index = ((index & 3) * 0x04040404) + 0x03020100;
  return V::as_floats(V::lanes(vqtbl1q_u8(V::bytes(V::as_integers(value)), V::bytes(byte_index))));
#else
  return V::F{value[index[0] & 3], value[index[1] & 3], value[index[2] & 3], value[index[3] & 3]};
#endif
}

/// Lane i of the result is `table[index[i]]`.
DWELL_INLINE V::I gather(const int32_t* table, V::I index) {
#if DWELL_BITS == 512
  return V::lanes(_mm512_mask_i32gather_epi32(V::Raw{}, 0xFFFF, V::raw(index), table, 4));
#elif DWELL_BITS == 256
  return V::lanes(_mm256_i32gather_epi32(table, V::raw(index), 4));
#else
  return V::I{table[index[0]], table[index[1]], table[index[2]], table[index[3]]};
#endif
}

/// The same for a table of 256. AVX-512 permutes it faster than it gathers.
DWELL_INLINE V::I gather_by_byte(const int32_t* table, V::I index) {
#if DWELL_BITS == 512
  V::I parts[8];
  unroll<8>([&](int part) DWELL_LAMBDA {
    const int32_t* pair = table + (part * 2 * V::kLanes);
    parts[part] = V::lanes(_mm512_permutex2var_epi32(V::raw(V::load_bytes(pair)), V::raw(index),
                                                     V::raw(V::load_bytes(pair + V::kLanes))));
  });
  unroll<3>([&](auto bit) DWELL_LAMBDA {
    unroll<(4 >> bit)>([&](int part) DWELL_LAMBDA {
      parts[part] = (index & (32 << bit)) != 0 ? parts[(2 * part) + 1] : parts[2 * part];
    });
  });
  return parts[0];
#else
  return gather(table, index);
#endif
}

/// Byte i of the result is byte `index[i]` of `value`. An index is below 16, or gives 0 from 128
/// on.
DWELL_INLINE Bytes16 permute(Bytes16 value, Bytes16 index) {
#ifdef __SSE4_1__
  return reinterpret_cast<Bytes16>(
      _mm_shuffle_epi8(reinterpret_cast<__m128i>(value), reinterpret_cast<__m128i>(index)));
#elif defined(__aarch64__)
  return vqtbl1q_u8(value, index);
#else
  Bytes16 result = {};
  for (int i = 0; i < 16; ++i) result[i] = index[i] < 128 ? value[index[i] & 15] : 0;
  return result;
#endif
}

/// The same within each group of 16 bytes.
DWELL_INLINE V::I permute_in_groups(V::I value, V::I index) {
#ifdef DWELL_BITS
  return V::lanes(DWELL_X86(shuffle_epi8)(V::raw(value), V::raw(index)));
#else
  return reinterpret_cast<V::I>(
      permute(reinterpret_cast<Bytes16>(value), reinterpret_cast<Bytes16>(index)));
#endif
}

/// Group i of the result is the 16 bytes at `address(i)`.
template <class Address>
DWELL_INLINE V::I load_groups(Address address) {
#ifdef DWELL_BITS
  const auto group = [&](int index) DWELL_LAMBDA {
    return _mm_loadu_si128(reinterpret_cast<const __m128i*>(address(index)));
  };
#endif
#if DWELL_BITS == 512
  const V::Raw half = _mm512_inserti32x4(_mm512_castsi128_si512(group(0)), group(1), 1);
  return V::lanes(_mm512_inserti32x4(_mm512_inserti32x4(half, group(2), 2), group(3), 3));
#elif DWELL_BITS == 256
  return V::lanes(_mm256_set_m128i(group(1), group(0)));
#else
  return V::load_bytes(address(0));
#endif
}

}  // namespace DWELL_TARGET
}  // namespace dwell::cpu
