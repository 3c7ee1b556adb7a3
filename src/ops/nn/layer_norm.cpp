#include "ops/nn/layer_norm.h"

#include <cmath>
#include <numeric>

#include "graph/tensors.h"
#include "ops/copy.h"
#include "ops/rounding.h"
#include "ops/rules.h"

namespace dwell {

namespace {

struct Factors {
  std::vector<float> scale;
  std::vector<float> shift;
};

void normalize_floats(const LayerNorm& op, const Factors& factors, std::span<const float> row,
                      float* to) {
  const auto count = static_cast<double>(row.size());
  const double mean = op.centres ? std::accumulate(row.begin(), row.end(), 0.0) / count : 0;
  double squares = 0;
  for (const float x : row) squares += (x - mean) * (x - mean);
  const double deviation = std::sqrt(squares / count + op.epsilon);
  for (size_t index = 0; index < row.size(); ++index) {
    to[index] = static_cast<float>((row[index] - mean) / deviation * factors.scale[index] +
                                   factors.shift[index]);
  }
}

void normalize_bytes(const Node& node, const Factors& factors, std::span<const uint8_t> row,
                     uint8_t* to) {
  const LayerNorm& op = *node.as<LayerNorm>();
  const ScaleAndZero in = per_tensor(*node.input(0));
  const ScaleAndZero out = per_tensor(*node.output());
  const auto mean_of = [&](int64_t sum) {
    return static_cast<float>(sum) / static_cast<float>(row.size());
  };
  // The mean is a whole number and a remainder, so that the squares are exact and do not cancel.
  const int64_t centre =
      op.centres ? std::lrint(mean_of(std::accumulate(row.begin(), row.end(), 0))) : in.zero_point;
  int64_t deviations = 0;
  int64_t squares = 0;
  for (const uint8_t x : row) {
    deviations += x - centre;
    squares += (x - centre) * (x - centre);
  }
  const float remainder = op.centres ? mean_of(deviations) : 0;
  const float variance = std::max(mean_of(squares) - (remainder * remainder), 0.F);
  const float factor = in.scale / std::sqrt((variance * in.scale * in.scale) + op.epsilon);
  for (size_t index = 0; index < row.size(); ++index) {
    const float normal = (static_cast<float>(row[index] - centre) - remainder) * factor;
    const float real = (normal * factors.scale[index]) + factors.shift[index];
    to[index] = quantize(real * (1 / out.scale), out.zero_point);
  }
}

}  // namespace

std::string LayerNorm::describe() const {
  return text(per_pixel ? "per_pixel" : text("axis=", axis), " epsilon=", epsilon,
              centres ? "" : " uncentred");
}

std::span<const int64_t> LayerNorm::row_of(const Shape& shape) const {
  require(!per_pixel || shape.size() == 4, "only an image has pixels");
  return per_pixel ? std::span(shape).subspan(1, 1)
                   : std::span(shape).subspan(normalize_axis(axis, shape.size()));
}

void LayerNorm::infer(const Node& node) const {
  check_inputs(node, 1, 2);
  const Value& x = *node.input(0);
  const bool is_quantized = x.dtype == DType::u8 && x.quantization;
  for (const Value* input : std::span(node.inputs).subspan(is_quantized ? 1 : 0)) {
    if (input != nullptr) check_type(*input, {DType::f32}, "normalisation");
  }
  set_output(node, x.dtype, shape_of(x));
  if (!x.has_shape) return;
  const auto row = row_of(x.shape);
  require(!is_quantized || (is_static(row) && element_count(row) <= kLongestByteRow),
          "the rows are too long for 8 bits");
  for (const Value* factors : {node.input(kScale), node.input(kShift)}) {
    if (factors == nullptr || !factors->has_shape) continue;
    if (!std::ranges::equal(factors->shape, row, may_equal)) {
      fail("a scale or shift of ", to_string(factors->shape), " does not fit rows of ",
           to_string(row));
    }
  }
}

std::vector<Tensor> LayerNorm::evaluate(const Node& node, std::span<const Tensor> inputs) const {
  const size_t length = element_count(row_of(inputs[0].shape()));
  const auto given = [&](int input, float otherwise) {
    return node.input(input) != nullptr ? to_vector<float>(inputs[input])
                                        : std::vector(length, otherwise);
  };
  const Factors factors = {given(kScale, 1), given(kShift, 0)};
  const Tensor x = per_pixel ? transpose(inputs[0], std::vector{0, 2, 3, 1}) : inputs[0];
  Tensor y(x.dtype(), x.shape());
  for (size_t first = 0; first < y.size(); first += length) {
    if (x.dtype() == DType::u8) {
      normalize_bytes(node, factors, x.elements<uint8_t>().subspan(first, length),
                      &y.elements<uint8_t>()[first]);
    } else {
      normalize_floats(*this, factors, x.elements<float>().subspan(first, length),
                       &y.elements<float>()[first]);
    }
  }
  return {per_pixel ? transpose(y, std::vector{0, 3, 1, 2}) : y};
}

}  // namespace dwell
