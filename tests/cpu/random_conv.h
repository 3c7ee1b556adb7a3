#pragma once

#include <array>
#include <optional>

#include "graph/graph.h"
#include "ops/math/program.h"
#include "ops/nn/window.h"
#include "support/random.h"

namespace dwell::test {

/// One stored value for all inputs and one for all weights, each with its zero point.
struct Extremes {
  int input;
  int input_zero_point;
  DType weight_type;
  int weight;
  int weight_zero_point;
};

struct ConvCase {
  DType dtype = DType::f32;
  int64_t groups = 1;
  /// Per group.
  int64_t inputs = 1;
  int64_t outputs = 1;
  WindowAxes axes;
  bool transposed = false;
  /// The tensors that the input's channels come from.
  int64_t pieces = 1;
  /// A batch of single pixels or short rows.
  bool fully_connected = false;
  /// Each input passes through a pool of one pixel, and so can take any layout and precision.
  bool copies_inputs = false;
  bool with_epilogue = true;
  /// In 8 bits, multiplies the scale at which the outputs would just fill their range.
  float gain = 1;
  bool dequantizes = false;
  /// With `dequantizes`: a random bias or residual and this lie between the sum and its rounding.
  std::optional<Function> activation;
  /// For an 8-bit depthwise convolution.
  bool has_zero_points = false;
  /// Otherwise they are a few.
  std::optional<std::array<int64_t, 2>> image_size;
  std::optional<Extremes> extremes;
};

WindowAxis random_axis(Random& random);

/// A graph of one convolution. The image size, the weights and the epilogue are random.
Graph make_conv(const ConvCase& conv, Random& random);

}  // namespace dwell::test
