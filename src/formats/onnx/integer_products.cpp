#include "formats/onnx/integer_products.h"

#include <algorithm>
#include <bit>

#include "formats/onnx/quantization.h"
#include "ops/copy.h"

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

/// For sums of `terms` products. Null if no digits are small enough.
Value* sum_in_floats(Translation& node, const Operands& operands, int64_t terms) {
  if (is_free(terms)) return nullptr;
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
