#pragma once

#include <utility>

#include "ops/op.h"

namespace dwell {

/// float32 to integers: x / scale, rounded half to even, plus the zero point, clamped.
///
/// Importers write every quantized operator as Dequantize, the float operator and Quantize, and
/// passes fold these into integer nodes. So every format arrives at the same integer form.
struct Quantize final : Op {
  Quantization quantization;
  DType to;

  Quantize(Quantization parameters, DType dtype) : quantization(std::move(parameters)), to(dtype) {}
  DWELL_OPERATOR(Quantize);
};

/// Integers to float32: (x - zero point) * scale.
struct Dequantize final : Op {
  Quantization quantization;

  explicit Dequantize(Quantization parameters) : quantization(std::move(parameters)) {}
  DWELL_OPERATOR(Dequantize);
};

}  // namespace dwell
