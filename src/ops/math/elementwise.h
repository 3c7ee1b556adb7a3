#pragma once

#include <array>
#include <optional>
#include <utility>

#include "ops/math/program.h"
#include "ops/op.h"

namespace dwell {

/// Runs `program`, starting from input 0. All inputs broadcast together. Plain integers and
/// float64 keep their type.
///
/// Otherwise it works in float32, and an input or the output may be uint8 with one scale. Such an
/// input is read as (stored - zero point) * scale. Such an output is multiplied by 1 / scale
/// or divided by it, rounded half to even, offset and clamped (NaN gives 0). An empty program only
/// converts.
struct Elementwise final : Op {
  Program program;
  /// Makes the output uint8; its value carries the same parameters.
  std::optional<Quantization> output_quantization;
  /// Divides by the output's scale, which is slower, but rounds a tie as Quantize does.
  bool divides = false;

  Elementwise() = default;
  explicit Elementwise(Program steps) : program(std::move(steps)) {}

  DWELL_OPERATOR(Elementwise);
};

inline Elementwise unary(Function function, float alpha = 0, float beta = 0) {
  return Elementwise({{.function = function, .alpha = alpha, .beta = beta}});
}
inline Elementwise binary(Function function) {
  return Elementwise({{.function = function, .operand = 1}});
}

/// Floats as an Elementwise node with these settings stores them.
Tensor to_stored(const Tensor& real, const Quantization& quantization, bool divides);

/// The program of an Elementwise node or the epilogue of a convolution. Empty for any other node.
std::span<const Instruction> program_of(const Node& node);

/// Maps each byte of an int8 or uint8 tensor through `table`, indexed by the byte's bits.
struct Lookup final : Op {
  std::array<uint8_t, 256> table = {};
  DType output_type = DType::u8;

  DWELL_OPERATOR(Lookup);
};

}  // namespace dwell
