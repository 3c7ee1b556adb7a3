#pragma once

#include <optional>

#include "ops/op.h"

namespace dwell {

/// NumPy's matmul in float32, int32 or int64. Integers wrap. A pass turns one with constant float
/// weights into a 1x1 convolution.
///
/// It also takes two quantized uint8 inputs. Their exact sum, times `unit`, is then a float32, or
/// is rounded as a convolution's is.
struct MatMul final : Op {
  /// Makes the output uint8; its value carries the same parameters.
  std::optional<Quantization> output_quantization;

  /// The product of the inputs' scales, over the output's.
  float unit(const Value& left, const Value& right) const;

  double work(const Node& node) const override;
  DWELL_OPERATOR(MatMul);
};

}  // namespace dwell
