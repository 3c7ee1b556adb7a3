// Finding and adding conversions between real values and stored integers.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "ops/math/elementwise.h"
#include "ops/math/quantize.h"

namespace dwell::passes {

inline constexpr int kByteValues = 256;

inline bool is_per_tensor(const Quantization& quantization) {
  return quantization.scales.size() == 1;
}

/// The operator of a node that quantizes to uint8 with one scale, or null.
const Quantize* as_byte_quantize(const Node& node);
/// The uint8 value with one scale that `real` is the Dequantize of, or null.
Value* bytes_behind(const Value* real);
/// What a convolution can read in place of a float input.
struct ByteImage {
  Value* bytes = nullptr;
  /// If not empty, the float is each channel's bytes less these.
  std::vector<int32_t> zero_points;
};
/// Without bytes if there are none. Only a depthwise convolution takes zero points for each
/// channel.
ByteImage bytes_for(const Node& conv, const Value* real);
/// The elements of a float32 constant, or of the Dequantize of a constant.
std::optional<Tensor> real_constant(const Value& value);
/// The 8-bit constant behind a convolution's weights, or null.
Value* stored_weights(const Node& conv);
/// The step of a node that only clamps, or null.
const Instruction* as_clamp(const Node& node);
/// The node whose result `node` alone reads, if `node` quantizes it to uint8 with one scale.
/// Otherwise null.
Node* quantized_by(const Node& node);

/// What a Quantize with one scale stores for `real`.
int32_t stored_value(float real, const Quantization& quantization, DType dtype = DType::u8);
/// What a Dequantize with one scale makes of `stored`.
float real_value(int32_t stored, const Quantization& quantization);

/// Adds a Quantize to uint8, or its result if `real` is a constant.
Value* add_quantize(Graph& graph, Value* real, const Quantization& quantization,
                    std::vector<std::string> sources, Node& before);
/// Adds a view of `stored` under other parameters, unless it has them already.
Value* relabel(Graph& graph, Value* stored, const Quantization& quantization, Node& before);

/// Stored bounds, both included.
struct ByteRange {
  int32_t low = 0;
  int32_t high = kByteValues - 1;

  bool operator==(const ByteRange&) const = default;
};

Lookup clamping_lookup(ByteRange range);

/// Whether multiplying by 1 / scale could move an exact tie. Results computed from bytes fall on
/// ties only where the scale has few digits, as no calibrated one has.
bool must_divide(const Quantization& output, bool from_bytes);

}  // namespace dwell::passes
