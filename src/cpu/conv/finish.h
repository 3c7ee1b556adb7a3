#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/target.h"

namespace dwell::cpu {

/// Above this requantizing scale, a scaled sum may not fit in 32 bits.
inline constexpr float kLargestSafeScale = 0.5F;
/// From this one on, every sum but 0 saturates.
inline constexpr float kLargestUsefulScale = 512;

/// Whether a target's routines can read and write tensors in bfloat16.
constexpr bool finishes_bfloat16(Target target, int lanes) {
  return lanes == 16 || target == Target::plaintiles;
}

/// The last two are only for outputs that are not float32 sums: see `EpilogueParts`.
enum class Activation : uint8_t { none, relu, clamp, hard_swish, prelu, silu, gelu };

/// What a convolution's routine does with its sums while they are in registers, and where it puts
/// them. Pointers are at the routine's first pixel and channel.
struct Finish {
  std::byte* output = nullptr;
  int64_t output_pitch = 0;
  int channels = 0;

  // Float: adds the residual to the first `residual_channels`, then applies the activation.
  int residual_channels = 0;
  const std::byte* residual = nullptr;
  int64_t residual_pitch = 0;
  Activation activation = Activation::none;
  float low = 0;
  float high = 0;
  const float* slopes = nullptr;
  bool output_is_bfloat16 = false;
  bool residual_is_bfloat16 = false;
  /// See `Node::reproducible`. What follows an 8-bit sum always is.
  bool reproducible = false;

  // 8 bits: scales, rounds, adds the zero point, and with `Activation::clamp` clamps.
  int zero_point = 0;
  /// The bounds, repeated in each byte.
  int32_t low_bytes = 0;
  int32_t high_bytes = 0;
  /// Some scale is above `kLargestSafeScale`.
  bool may_overflow = false;
  /// In place of all that: scales, adds `shifts` and applies the activation as in float.
  bool dequantizes = false;
  const float* shifts = nullptr;
  /// If there are these, it then stores bytes, not floats: x * factor, rounded, plus the offset.
  const float* factors = nullptr;
  const int32_t* offsets = nullptr;
  // What those cannot express comes before them, and is slower.
  /// x is multiplied or divided by these.
  const float* channel_scales = nullptr;
  bool divides_channels = false;
  /// It is then rounded and offset by these.
  const float* channel_zero_points = nullptr;
  float divisor = 1;
};

}  // namespace dwell::cpu
