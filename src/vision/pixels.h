// Every kind of frame in one form: three components for each pixel, which are red, green and blue,
// or else luma, U and V.
#pragma once

#include <cstdint>

#include "dwell/frame.h"

namespace dwell::vision {

/// The bytes of a pixel, or of a pair that shares its colour, in any usual form.
inline constexpr int64_t kWidestPixel = 4;
inline constexpr int kColourBits = 16;
/// The shares of red, green and blue in grey: 0.299, 0.587 and 0.114, in `kColourBits` bits.
inline constexpr int32_t kGreyWeights[] = {19595, 38470, 7471};

/// Factors with `kColourBits` fractional bits, for luma above `black` and for U and V less 128.
struct YuvToRgb {
  int32_t black = 0;
  int32_t luma = 0;
  int32_t red_v = 0;
  int32_t green_u = 0;
  int32_t green_v = 0;
  int32_t blue_u = 0;
};

struct PixelAxis {
  int64_t size = 0;
  /// Of the first component.
  int64_t stride = 0;
  /// Of the other two, which have a sample for each `1 << chroma_shift` pixels.
  int64_t chroma_stride = 0;
  int chroma_shift = 0;
};

struct Pixels {
  /// Throws `InputError` if the frame contradicts itself.
  explicit Pixels(const Frame& frame);

  // Inner loops call these, and must share no function between instruction sets.
  [[gnu::always_inline]] const uint8_t* row(int component, int64_t y) const {
    return origins[component] +
           (component == 0 ? y * down.stride : (y >> down.chroma_shift) * down.chroma_stride);
  }
  /// The bytes from a component to the next, which may lie in another allocation.
  [[gnu::always_inline]] int64_t distance(int component) const {
    return reinterpret_cast<intptr_t>(origins[component + 1]) -
           reinterpret_cast<intptr_t>(origins[component]);
  }
  /// Whether the next component shares this one's bytes.
  [[gnu::always_inline]] bool is_interleaved(int component) const {
    return distance(component) > -kWidestPixel && distance(component) < kWidestPixel;
  }

  const uint8_t* origins[3] = {};
  PixelAxis down;
  PixelAxis across;
  bool is_yuv = false;
  YuvToRgb to_rgb;
};

}  // namespace dwell::vision
