// The vector layer, for files that are compiled once per target. `V` is that target's vector.
//
// `V::F` and `V::I` are the compiler's own vector types, so arithmetic, comparisons and `?:` need
// no help. A target's header adds what the compiler cannot express. `I` also carries packed bytes.
// A load or store with a count touches only that many elements, and such a load zeroes the rest.
//
// These files use no library containers: see the note in cmake/targets.cmake.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "cpu/target.h"

#define DWELL_INLINE [[gnu::always_inline]] inline
/// For lambdas, whose variables must stay in registers.
#define DWELL_LAMBDA __attribute__((always_inline))

#ifdef __AVX2__
#include "cpu/simd/x86.h"
#elif defined(__SSE4_1__)
#include "cpu/simd/sse41.h"
#elif defined(__aarch64__)
#include "cpu/simd/neon.h"
#else
#include "cpu/simd/portable.h"
#endif

#if !defined(__AVX2__) && !defined(__aarch64__)
#define DWELL_EMULATES_FMA
#include "cpu/simd/emulated_fma.h"
#endif

namespace dwell::cpu {
// Each target has its own copy of everything, so no symbol is shared between them.
inline namespace DWELL_TARGET {

inline constexpr Target kTarget = Target::DWELL_TARGET;

static_assert(Native::kLanes == DWELL_LANES);

struct V : Native {
  static constexpr int kBytes = kLanes * 4;
  using Native::load;
  using Native::load_bytes;
  using Native::store;
  using Native::store_bytes;

  DWELL_INLINE static F splat(float value) { return value - F{}; }
  DWELL_INLINE static I splat(int32_t value) { return value - I{}; }
  /// Four bytes from any address, in every lane.
  DWELL_INLINE static I splat_bytes(const void* from) { return splat(read<int32_t>(from)); }

  DWELL_INLINE static F load(const float* from) { return read<F>(from); }
  DWELL_INLINE static I load_bytes(const void* from) { return read<I>(from); }
  DWELL_INLINE static void store(float* to, F value) { write(to, value); }
  DWELL_INLINE static void store_bytes(void* to, I value) { write(to, value); }
  template <int kCount>
  DWELL_INLINE static void store_first_bytes(void* to, I value) {
    if constexpr ((kCount & (kCount - 1)) == 0) {
      [&]<int... kLane>(std::integer_sequence<int, kLane...>) DWELL_LAMBDA {
        write(to, __builtin_shufflevector(value, value, kLane...));
      }
      (std::make_integer_sequence<int, kCount / 4>{});
    } else {
      store_bytes(to, value, kCount);
    }
  }

  /// a * b + c. Without `kHasFma` it rounds twice, or else takes several times as long.
  template <bool kReproducible = false>
  DWELL_INLINE static F fma(F a, F b, F c) {
#ifdef DWELL_EMULATES_FMA
    if constexpr (kReproducible) return emulated_fma(a, b, c);
#endif
    return Native::fma(a, b, c);
  }

  DWELL_INLINE static F as_floats(I bits) { return reinterpret_cast<F>(bits); }
  DWELL_INLINE static I as_integers(F value) { return reinterpret_cast<I>(value); }
  DWELL_INLINE static F to_float(I value) { return __builtin_convertvector(value, F); }
  /// Hides a value's origin, so that the compiler neither loads it again for each use nor drops it.
  template <class T>
  DWELL_INLINE static void keep_in_register(T& value) {
#ifdef __x86_64__
    asm volatile("" : "+v"(value));
#else
    asm volatile("" : "+w"(value));
#endif
  }
  /// From here on, reads through `pointer` load again what earlier ones did, and do not keep it in
  /// a register or spill it. x86 needs no help, as its multiplies read memory.
  template <class T>
  DWELL_INLINE static void load_anew([[maybe_unused]] T*& pointer) {
#ifdef __aarch64__
    asm volatile("" : "+r"(pointer));
#endif
  }
  /// Keeps a NaN.
  DWELL_INLINE static F clamp(F value, F low, F high) {
    return at_most(at_least(value, low), high);
  }
  DWELL_INLINE static F hard_swish(F x) { return x * clamp(x * (1 / 6.F) + 0.5F, F{}, splat(1.F)); }

 private:
  template <class T>
  DWELL_INLINE static T read(const void* from) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
  }
  template <class T>
  DWELL_INLINE static void write(void* to, T value) {
    std::memcpy(to, &value, sizeof value);
  }
};

template <int kValue>
using Index = std::integral_constant<int, kValue>;

template <class Indices>
struct Unroller;

template <int... kIndex>
struct Unroller<std::integer_sequence<int, kIndex...>> {
  template <class Body>
  DWELL_INLINE void operator()([[maybe_unused]] Body body) const {
    (body(Index<kIndex>{}), ...);
  }
};

/// Calls `body` with each index below `kCount`, as a constant. It is an object so as to be one call
/// deep: the compiler optimizes the whole unrolled code again for each call that it inlines.
template <int kCount>
inline constexpr Unroller<std::make_integer_sequence<int, kCount>> unroll;

}  // namespace DWELL_TARGET
}  // namespace dwell::cpu
