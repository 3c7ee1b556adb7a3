// Walking a run of elements a vector at a time. A loop's body is written once, for `auto lanes`,
// and compiled for whole vectors and for the last, partial one.
#pragma once

#include "cpu/simd/vector.h"

namespace dwell::cpu {
inline namespace DWELL_TARGET {

/// In place of a count of elements: a whole vector.
struct Whole {};

/// Calls `body(start, lanes)` for each `kStep` elements, where `lanes` is `Whole` or a count.
template <int kStep = V::kLanes, class Body>
DWELL_INLINE void along_run(int64_t length, Body body) {
  int64_t start = 0;
  for (; start + kStep <= length; start += kStep) body(start, Whole{});
  if (start < length) body(start, static_cast<int>(length - start));
}

DWELL_INLINE V::F load_floats(const float* from, Whole /*lanes*/) { return V::load(from); }
DWELL_INLINE V::F load_floats(const float* from, int lanes) { return V::load(from, lanes); }
DWELL_INLINE V::F load_floats(const uint8_t* from, Whole /*lanes*/) {
  return V::to_float(V::widen(from));
}
DWELL_INLINE V::F load_floats(const uint8_t* from, int lanes) {
  return V::to_float(V::widen(from, lanes));
}

DWELL_INLINE void store_floats(float* to, V::F value, Whole /*lanes*/) { V::store(to, value); }
DWELL_INLINE void store_floats(float* to, V::F value, int lanes) { V::store(to, value, lanes); }

/// Rounds half to even, adds `zero_point` and saturates. `value` must fit an int32.
DWELL_INLINE void store_floats(uint8_t* to, V::F value, int lanes, int zero_point = 0) {
  const V::I rounded = V::round(value);
  const V::I bytes = V::narrow(rounded, rounded, rounded, rounded, zero_point);
#if DWELL_BITS == 512
  // A load waits for a masked store whose whole vector it overlaps.
  _mm_mask_storeu_epi8(to, _bzhi_u32(~0U, lanes), _mm512_castsi512_si128(V::raw(bytes)));
#else
  V::store_bytes(to, bytes, lanes);
#endif
}
DWELL_INLINE void store_floats(uint8_t* to, V::F value, Whole /*lanes*/, int zero_point = 0) {
  const V::I rounded = V::round(value);
  const V::I bytes = V::narrow(rounded, rounded, rounded, rounded, zero_point);
  std::memcpy(to, &bytes, V::kLanes);
}

DWELL_INLINE V::I load_bytes(const uint8_t* from, Whole /*count*/) { return V::load_bytes(from); }
DWELL_INLINE V::I load_bytes(const uint8_t* from, int count) { return V::load_bytes(from, count); }
DWELL_INLINE void store_bytes(uint8_t* to, V::I value, Whole /*count*/) {
  V::store_bytes(to, value);
}
DWELL_INLINE void store_bytes(uint8_t* to, V::I value, int count) {
  V::store_bytes(to, value, count);
}

/// The same type of element, `bytes` further on.
template <class T>
DWELL_INLINE T* advanced(T* pointer, int64_t bytes) {
  using Byte = std::conditional_t<std::is_const_v<T>, const std::byte, std::byte>;
  return reinterpret_cast<T*>(reinterpret_cast<Byte*>(pointer) + bytes);
}

}  // namespace DWELL_TARGET
}  // namespace dwell::cpu
