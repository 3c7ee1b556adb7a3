#pragma once

#include "ops/op.h"

namespace dwell {

/// Where one output index reads: (1 - weight) of `low` and `weight` of `high`. Neither share
/// is ever 0, which would make NaN of an infinity: an exact hit takes half of one element twice.
struct Sample {
  int64_t low = 0;
  int64_t high = 0;
  float weight = 0;
};

/// Resizes the rows and columns of [N, C, H, W]. Input 1 holds four float scales, or four integer
/// sizes.
///
/// Linear blends columns and then rows, each as low * (1 - weight) + high * weight in float32. In 8
/// bits (uint8) it blends the stored values as low + (high - low) * weight, rounds half to even and
/// keeps the quantization.
struct Resize final : Op {
  enum class Filter : uint8_t { nearest, linear };
  enum class Coordinates : uint8_t {
    half_pixel,
    half_pixel_symmetric,
    pytorch_half_pixel,
    align_corners,
    asymmetric,
    half_pixel_unshifted,  ///< (x + 1/2) / scale
  };
  enum class Rounding : uint8_t {
    half_down,
    half_up,
    floor,
    ceil,
    floor_or_ceil,  ///< floor when enlarging, ceil when shrinking
    half_away,      ///< as `half_up`, but only an exact half is a tie
  };

  Filter filter = Filter::nearest;
  Coordinates coordinates = Coordinates::half_pixel;
  Rounding rounding = Rounding::half_down;
  /// Multiplies positions by input size / output size, where otherwise they are divided by the
  /// scale. Where a position should be whole, that can change the nearest pixel.
  bool multiplies = false;
  /// Added to a scale when it gives a size, so that 0.333333 of 9 is 3.
  float scale_margin = 0;

  /// The size of an axis that is resized by `scale`. It may be free.
  int64_t scaled_size(int64_t size, float scale) const;
  /// Where output index `x` lies in an axis that goes from `in` elements to `out`. The nearest
  /// filter makes that a whole number. It may be outside the input.
  float source(float x, float scale, float in, float out) const;
  /// One sample per output index of `axis` (2 or 3), for the node's static shapes.
  std::vector<Sample> samples(const Node& node, int axis) const;

  bool is_sized_by(size_t input) const override { return input > 0; }
  DWELL_OPERATOR(Resize);
};

}  // namespace dwell
