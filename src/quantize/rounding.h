// Rounds a layer's weights to int8 so that its sums change least, and not each weight.
//
// Inputs are correlated, so the weights that are still to be rounded can make up for the errors of
// those before. With the inputs' covariance as L L', the error of the sums is |L' e|. L' is
// triangular, so going backwards each weight can cancel one of its elements to within half a step.
// The bias takes the mean of what remains, and that of the inputs' own rounding.
#pragma once

#include <span>
#include <vector>

#include "quantize/statistics.h"

namespace dwell::quantizer {

struct RoundedLayer {
  /// int8, in the file's layout.
  Tensor weights;
  /// For each filter, the real value of one unit of its sum of bytes.
  std::vector<float> scales;
  /// In those units. Empty if the layer has no place for a bias.
  std::vector<int32_t> bias;
};

/// `steps` are those of the input's channels.
RoundedLayer round_layer(const Layer& layer, const Moments& moments, std::span<const float> steps);

}  // namespace dwell::quantizer
