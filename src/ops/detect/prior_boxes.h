#pragma once

#include <array>
#include <vector>

#include "ops/op.h"

namespace dwell {

/// Inputs: the rows and columns of a grid, and those of the image. The output has two rows: the
/// corners (x1, y1, x2, y2) of each cell's boxes, as fractions of the image, and their variances.
struct PriorBoxes final : Op {
  struct Size {
    float width = 0;
    float height = 0;
  };

  /// The boxes of one cell.
  std::vector<Size> boxes;
  /// From one cell to the next. 0 spreads the grid over the image, and a negative step is the
  /// image's height over the grid's.
  Size step;
  /// Sizes and steps are fractions of the image's height, not pixels.
  bool relative = false;
  /// Where a box's centre lies in its cell.
  float offset = 0.5F;
  bool clip = false;
  std::array<float, 4> variances = {};

  bool is_sized_by(size_t /*input*/) const override { return true; }
  DWELL_OPERATOR(PriorBoxes);
};

}  // namespace dwell
