// The vector layer's primitives in plain C++. This is also their specification.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace dwell::cpu {
inline namespace DWELL_TARGET {

struct Portable {
  static constexpr int kLanes = 4;
  static constexpr int kRegisters = 16;
  /// Whether a load with a count is as fast as a whole one.
  static constexpr bool kHasMasks = false;
  /// Whether `round` gives a large positive number for any value above 2^31.
  static constexpr bool kRoundSaturates = false;
  /// Whether `fma` rounds only once.
  static constexpr bool kHasFma = false;
  /// `dot` takes four bytes per lane if this is 4, and two 16-bit values if it is 2.
  static constexpr int kDotDepth = 2;
  using F = float __attribute__((vector_size(16)));
  using I = int32_t __attribute__((vector_size(16)));

  DWELL_INLINE static F fma(F a, F b, F c) { return a * b + c; }
  /// These give `b` if either is NaN.
  DWELL_INLINE static F min(F a, F b) { return a < b ? a : b; }
  DWELL_INLINE static F max(F a, F b) { return a > b ? a : b; }
  /// These keep a NaN. The bound is a number.
  DWELL_INLINE static F at_least(F value, F low) { return max(low, value); }
  DWELL_INLINE static F at_most(F value, F high) { return min(high, value); }
  /// Half to even. A magnitude above 32,767 gives at least that, up to 2^31. NaN gives less than
  /// -32,767.
  DWELL_INLINE static I round(F value) {
    constexpr float kLimit = 1 << 22;
    constexpr float kShift = 3 << 22;
    return __builtin_convertvector(min(max(value, F{} - kLimit), F{} + kLimit) + kShift - kShift,
                                   I);
  }
  /// As `round`, for a value that is not NaN.
  DWELL_INLINE static I round_number(F value) { return round(value); }
  /// For a magnitude below 32,767.
  DWELL_INLINE static F floor(F value) {
    const I nearest = round(value);
    return __builtin_convertvector(nearest + (__builtin_convertvector(nearest, F) > value), F);
  }

  DWELL_INLINE static I load_bytes(const void* from, int count) {
    I value = {};
    std::memcpy(&value, from, count);
    return value;
  }
  DWELL_INLINE static void store_bytes(void* to, I value, int count) {
    std::memcpy(to, &value, count);
  }
  DWELL_INLINE static F load(const float* from, int count) {
    return reinterpret_cast<F>(load_bytes(from, count * 4));
  }
  DWELL_INLINE static void store(float* to, F value, int count) {
    std::memcpy(to, &value, sizeof(float) * count);
  }

  /// One byte into each lane.
  DWELL_INLINE static I widen(const uint8_t* from) { return I{from[0], from[1], from[2], from[3]}; }
  DWELL_INLINE static I widen(const uint8_t* from, int count) {
    uint8_t bytes[kLanes] = {};
    std::memcpy(bytes, from, count);
    return widen(bytes);
  }
  /// Two bytes into each lane, as 16-bit values.
  DWELL_INLINE static I widen_pairs(const uint8_t* from) { return widen_eight(from); }
  DWELL_INLINE static I widen_pairs(const int8_t* from) { return widen_eight(from); }

  /// The lanes of a, b, c and d in order, plus `offset` (0 to 255), saturated to bytes.
  DWELL_INLINE static I narrow(I a, I b, I c, I d, int offset) {
    using Wide = int32_t __attribute__((vector_size(64)));
    const I parts[] = {a, b, c, d};
    Wide all;
    std::memcpy(&all, parts, sizeof all);
    all += offset;
    all = all < 0 ? 0 : all;
    return reinterpret_cast<I>(__builtin_convertvector(all > 255 ? 255 : all, Bytes));
  }
  /// As `narrow`, but within each 16 bytes of the result: four lanes of a, then of b, c and d.
  DWELL_INLINE static I narrow_in_groups(I a, I b, I c, I d, int offset) {
    return narrow(a, b, c, d, offset);
  }

  DWELL_INLINE static I min_bytes(I a, I b) {
    return reinterpret_cast<I>(bytes(a) < bytes(b) ? bytes(a) : bytes(b));
  }
  DWELL_INLINE static I max_bytes(I a, I b) {
    return reinterpret_cast<I>(bytes(a) > bytes(b) ? bytes(a) : bytes(b));
  }
  DWELL_INLINE static int32_t sum_lanes(I value) {
    return value[0] + value[1] + value[2] + value[3];
  }
  /// Lanes whose total is the total of the unsigned bytes.
  DWELL_INLINE static I sum_bytes(I value) {
    return (value & 255) + ((value >> 8) & 255) + ((value >> 16) & 255) + ((value >> 24) & 255);
  }

  /// Within each 16 bytes, alternates the bytes of the low or high halves of a and b.
  DWELL_INLINE static I zip_low_bytes(I a, I b) {
    return reinterpret_cast<I>(__builtin_shufflevector(bytes(a), bytes(b), 0, 16, 1, 17, 2, 18, 3,
                                                       19, 4, 20, 5, 21, 6, 22, 7, 23));
  }
  DWELL_INLINE static I zip_high_bytes(I a, I b) {
    return zip_low_bytes(I{a[2], a[3]}, I{b[2], b[3]});
  }

  /// Makes unsigned inputs into `dot`'s first operand, by taking the target's `input_offset` off.
  DWELL_INLINE static I dot_input(I value) { return value; }
  /// Adds each lane's `kDotDepth` products to `sum`. The values of `b` are signed.
  DWELL_INLINE static I dot(I sum, I a, I b) {
    return sum + low_halves(a) * low_halves(b) + (a >> 16) * (b >> 16);
  }

 private:
  using Bytes = uint8_t __attribute__((vector_size(16)));

  DWELL_INLINE static Bytes bytes(I value) { return reinterpret_cast<Bytes>(value); }
  DWELL_INLINE static I low_halves(I value) { return (value << 16) >> 16; }
  template <class T>
  DWELL_INLINE static I widen_eight(const T* from) {
    using Halves = int16_t __attribute__((vector_size(16)));
    return reinterpret_cast<I>(
        Halves{from[0], from[1], from[2], from[3], from[4], from[5], from[6], from[7]});
  }
};

#ifndef __SSE4_1__
using Native = Portable;
#endif

}  // namespace DWELL_TARGET
}  // namespace dwell::cpu
