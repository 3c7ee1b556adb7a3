#pragma once

#include "ops/op.h"

namespace dwell {

/// Gives each row of a float32 tensor a mean of 0 and a variance of 1, where a row is all axes from
/// `axis` on. Optional inputs 1 and 2 then scale and shift it, and have the shape of a row.
/// Instance and group normalisation are this, on other rows.
///
/// From uint8 to uint8 it sums in integers, and the rest is float32 arithmetic that IEEE fixes to
/// the bit: `normalize_bytes` in layer_norm.cpp is the definition.
struct LayerNorm final : Op {
  static constexpr int kScale = 1;
  static constexpr int kShift = 2;

  /// Longer rows of bytes could overflow the sum of their squares.
  static constexpr int64_t kLongestByteRow = 1 << 15;

  int64_t axis = -1;
  /// A row is the channels of one pixel of an image, and `axis` is 1.
  bool per_pixel = false;
  /// Is added to the variance, under the root.
  float epsilon = 1e-5F;
  /// Otherwise the mean is taken to be 0, which makes this RMS normalisation.
  bool centres = true;

  /// The axes of an input that make up a row.
  std::span<const int64_t> row_of(const Shape& shape) const;

  DWELL_OPERATOR(LayerNorm);
};

}  // namespace dwell
