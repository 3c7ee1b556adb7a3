#include "formats/onnx/integer_products.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "formats/onnx/quantization.h"
#include "ops/copy.h"
#include "ops/nn/conv.h"
#include "ops/shape/pad.h"

namespace dwell::onnx {
namespace {

constexpr int64_t kByteRange = 255;
/// Inputs lie in a range that holds 0, so no partial sum passes 2^24 while a filter's weights of
/// each sign total at most this.
constexpr int64_t kMostExactWeight = (int64_t{1} << 24) / kByteRange;

struct Operands {
  std::string_view float_type;
  /// As floats, less their zero points.
  Value* x;
  Value* weights;
  /// The axis of the weights that counts the filters.
  int64_t filter_axis;
};

Operands operands_of(Translation& node, std::string_view float_type, int64_t input_axis,
                     int64_t filter_axis) {
  return {float_type, subtract_zero_point(node, node.input(0), node.optional_input(2), input_axis),
          subtract_zero_point(node, node.input(1), node.optional_input(3), filter_axis),
          filter_axis};
}

bool are_light_constants(const Translation& node, int64_t filter_axis) {
  const std::optional<Tensor>& weights = node.input(1)->constant;
  const Value* zero_point = node.optional_input(3);
  if (!weights || weights->shape().size() < 2 || (zero_point != nullptr && !zero_point->constant)) {
    return false;
  }
  const Shape zeros = zero_point != nullptr ? to_vector<int64_t>(*zero_point->constant) : Shape{0};
  const AxisSplit split(weights->shape(), normalize_axis(filter_axis, weights->shape().size()));
  const std::vector<int16_t> stored = to_vector<int16_t>(*weights);
  if (stored.empty()) return true;
  Shape totals(2 * split.size);
  for (auto next = stored.begin(); next != stored.end();) {
    for (int64_t filter = 0; filter < split.size; ++filter) {
      const int64_t zero = zeros[zeros.size() == 1 ? 0 : filter];
      for (const auto end = next + split.inner; next != end; ++next) {
        totals[2 * filter + (*next < zero ? 1 : 0)] += std::abs(*next - zero);
      }
    }
  }
  return std::ranges::max(totals) <= kMostExactWeight;
}

/// The product with `weights` of at most `largest` in magnitude, in digits of at most `limit`.
Value* sum_by_digits(Translation& node, const Operands& operands, Value* weights, int64_t largest,
                     int64_t limit) {
  using enum Function;
  if (largest <= limit) {
    return node.round_to(node.translate_as(operands.float_type, {operands.x, weights}), DType::i32);
  }
  const auto base = static_cast<int64_t>(2 * std::bit_floor(static_cast<uint64_t>(limit)));
  const auto unit = static_cast<float>(base);
  Value* high = node.compute({{affine, 1 / unit}, {round}}, {weights});
  Value* low = node.compute({{affine, -unit}, {.function = add, .operand = 1}}, {high, weights});
  return node.compute({{affine, unit}, {.function = add, .operand = 1}},
                      {sum_by_digits(node, operands, high, ceil_div(largest, base), limit),
                       sum_by_digits(node, operands, low, limit, limit)});
}

Value* input_zero(Translation& node) {
  return node.reshape(node.cast(node.input(2), DType::f32), {});
}

bool is_unpadded(const Window& window) {
  return window.padding == Padding::fixed &&
         std::ranges::none_of(window.axes, &WindowAxis::is_padded);
}

/// The sums of `layer` on bytes that are padded with their zero point first. Null if the pads are
/// not fixed, or the filters too shallow to repay that pass.
Value* sum_padded_bytes(Translation& node, const Operands& operands, const Node& layer) {
  constexpr int64_t kFewestChannels = 16;
  Conv conv = *layer.as<Conv>();
  Value* weights = layer.inputs[Conv::kWeights];
  if (conv.window.padding != Padding::fixed || weights->shape[1] < kFewestChannels) return nullptr;
  Shape pads(8);
  for (size_t axis = 2; WindowAxis & window : conv.window.axes) {
    pads[axis] = std::exchange(window.pad_begin, 0);
    pads[4 + axis++] = std::exchange(window.pad_end, 0);
  }
  Value* padded = node.add(Pad(), {operands.x, node.list(pads)});
  const Scaling plain = {node.scalar(1)};
  if (node.optional_input(2) != nullptr) {
    padded = node.combine(Function::add, padded, input_zero(node));
  }
  return node.add(conv,
                  {dequantize(node, quantize(node, padded, plain, DType::u8), plain), weights});
}

/// The product on the 8-bit kernels, which need constant zero points. So the bytes are multiplied
/// as they are, and what their zero point adds to each sum is taken off afterwards. Null unless all
/// that is exact, and worth its cost.
Value* sum_in_bytes(Translation& node, const Operands& operands) {
  Value* x = node.input(0);
  Value* stored = node.input(1);
  Value* zero_point = node.optional_input(2);
  const bool is_conv = operands.float_type == "Conv";
  const bool has_one_zero =
      zero_point == nullptr ||
      (zero_point->has_shape && std::ranges::count(zero_point->shape, 1) == zero_point->rank());
  if (!is_plain_bytes(*x) || x->rank() < 2 || !has_one_zero ||
      stored->rank() != (is_conv ? 4 : 2) || !are_light_constants(node, operands.filter_axis) ||
      element_count(stored->shape) == 0) {
    return nullptr;
  }
  Value* one = node.scalar(1);
  Value* weights = dequantize(node, stored, {one, node.optional_input(3), operands.filter_axis});
  Value* real = dequantize(node, x, {one});
  Value* sums = node.translate_as(operands.float_type, {real, weights});
  if (is_conv) {
    const Node& layer = *sums->producer;
    if (layer.as<Conv>() == nullptr || layer.inputs[0] != real) return nullptr;
    if (!is_unpadded(layer.as<Conv>()->window)) sums = sum_padded_bytes(node, operands, layer);
  }
  if (sums == nullptr || zero_point == nullptr) return sums;
  Value* totals = node.reduce(Reduce::Kind::sum, operands.weights,
                              is_conv ? Shape{1, 2, 3} : Shape{0}, /*keep_dims=*/false);
  if (is_conv) totals = node.reshape(totals, {-1, 1, 1});
  return node.combine(Function::sub, sums, node.combine(Function::mul, totals, input_zero(node)));
}

/// For sums of `terms` products. Null if no digits are small enough.
Value* sum_in_floats(Translation& node, const Operands& operands, int64_t terms) {
  if (is_free(terms)) return nullptr;
  if (Value* sums = sum_in_bytes(node, operands)) return node.round_to(sums, DType::i32);
  int64_t limit = kMostExactWeight / std::max<int64_t>(terms, 1);
  if (limit < kByteRange && are_light_constants(node, operands.filter_axis)) limit = kByteRange;
  return limit > 0 ? sum_by_digits(node, operands, operands.weights, kByteRange, limit) : nullptr;
}

}  // namespace

Value* conv_integer(Translation& node) {
  const Operands operands = operands_of(node, "Conv", 1, 0);
  const Shape& shape = operands.weights->shape;
  require<UnsupportedError>(rank_of(*operands.weights) > 0 && is_static(shape),
                            "the weights need a fixed shape");
  Value* y = sum_in_floats(node, operands, element_count(std::span(shape).subspan(1)));
  require<UnsupportedError>(y != nullptr, "filters of over ", kMostExactWeight,
                            " weights are not supported");
  return y;
}

Value* matmul_integer(Translation& node) {
  const Operands operands = operands_of(node, "MatMul", -2, -1);
  const Value& matrix = *operands.weights;
  if (matrix.rank() > 0) {
    const int64_t terms = matrix.shape[std::max(matrix.rank() - 2, 0)];
    if (Value* y = sum_in_floats(node, operands, terms)) return y;
  }
  return node.translate_as(
      "MatMul", {node.cast(operands.x, DType::i32), node.cast(operands.weights, DType::i32)});
}

}  // namespace dwell::onnx
