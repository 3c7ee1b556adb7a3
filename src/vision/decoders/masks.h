#pragma once

#include <span>

#include "vision/decoders/outputs.h"

namespace dwell::vision {

/// An object's mask is where a weighted sum of the model's prototypes is positive. Only the cells
/// under its box are summed, and they are interpolated straight to the frame's pixels.
class MaskPrototypes {
 public:
  /// Taking the sums' sigmoid before they are interpolated moves the edges a little.
  MaskPrototypes(const DecodeRequest& request, const Grid& grid, bool takes_sigmoid);

  /// Nothing if no pixel of the box is set.
  std::optional<Mask> mask_within(const Corners& box, std::span<const float> weights) const;

 private:
  std::vector<float> sum_cells(const Crop& cells, std::span<const float> weights) const;

  const Framing& framing_;
  Grid grid_;
  Tensor values_;
  bool takes_sigmoid_;
};

}  // namespace dwell::vision
