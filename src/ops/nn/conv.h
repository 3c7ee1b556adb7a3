#pragma once

#include <array>
#include <optional>

#include "ops/math/program.h"
#include "ops/nn/window.h"
#include "ops/op.h"

namespace dwell {

/// A 2-D convolution, plain or transposed. Inputs: x [N, C, H, W]; weights [O, C / groups, kH, kW]
/// in both forms; an optional bias [O]; then whatever `pieces` and `epilogue` refer to.
///
/// In 8 bits, x and the output are uint8 per tensor, the weights int8 or uint8 per tensor or per
/// output channel, and the bias int32 at scale x * w. The exact int32 sum is multiplied by
/// `requantization_scale`, rounded half to even, offset by the output's zero point and clamped.
/// The epilogue is then empty or one clamp, whose bounds are stored values (0 to 255). But see
/// `dequantizes`.
struct Conv final : Op {
  static constexpr int kWeights = 1;
  static constexpr int kBias = 2;

  /// The sizes equal the weights'. A transposed convolution's pads crop its output.
  Window window;
  int64_t groups = 1;
  bool transposed = false;
  /// Transposed only: extra rows and columns at the high end.
  std::array<int64_t, 2> output_padding = {0, 0};
  /// Transposed only: the output's rows and columns, which then decide the pads.
  std::optional<std::array<int64_t, 2>> output_size;
  /// Inputs that continue x along the channels, as if concatenated. Only with 1x1 weights, one
  /// group and no stride or padding. In 8 bits they have the quantization of x.
  std::vector<int> pieces;
  /// Runs on the sum plus bias. Operands broadcast to the output and do not enlarge it.
  Program epilogue;
  /// In 8 bits only: the sum times x * w is a float32, on which the epilogue runs.
  bool dequantizes = false;
  /// Only with `dequantizes`: these store that float as they do an Elementwise node's.
  std::optional<Quantization> output_quantization;
  bool divides = false;
  /// In float32 only: a sum that is exact in any order must stay so. That rules out Winograd's
  /// transforms, and taking subnormals as zero.
  bool exact = false;
  /// In 8 bits only: `has_small_sums` holds. Planning does not look at weights.
  bool small_sums = false;
  /// Only for an 8-bit depthwise convolution: a zero point for each channel, in place of x's own.
  std::vector<int32_t> zero_points;

  /// The window with its pads worked out for the node's static shapes. They may be negative when
  /// transposed.
  WindowAxes resolve(const Node& node) const;

  double work(const Node& node) const override;
  DWELL_OPERATOR(Conv);
};

/// x * w / output, in float32, for one output channel of an 8-bit convolution. Where it
/// dequantizes, only x * w.
float requantization_scale(const Node& conv, int64_t channel);

/// The stored number that stands for 0 in one channel of an 8-bit convolution's input.
int32_t input_zero_point(const Node& conv, int64_t channel);

/// Whether Winograd's transforms of an 8-bit convolution's constant weights fit in 16 bits, and
/// its sums of products in the 26 bits that the transforms leave.
bool has_small_sums(const Node& conv);

}  // namespace dwell
