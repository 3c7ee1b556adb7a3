// One loop nest serves all convolutions. Tap k of the window links index i of one image with index
// i * stride + k * dilation - pad of the other: from output to input in a plain convolution, and
// from input to output in a transposed one.
#include <algorithm>

#include "graph/tensors.h"
#include "ops/copy.h"
#include "ops/math/arithmetic.h"
#include "ops/math/elementwise.h"
#include "ops/nn/conv.h"
#include "ops/rounding.h"
#include "ops/rules.h"

namespace dwell {
namespace {

struct Progression {
  int64_t first;
  int64_t step;

  int64_t operator[](int64_t index) const { return first + index * step; }
};

/// The pairs of indices that one tap links along one axis, without those in the padding.
struct Tap {
  int64_t count;
  Progression in;
  Progression out;
};

std::vector<Tap> taps_of(const WindowAxis& axis, int64_t in, int64_t out, bool transposed) {
  const int64_t dense_size = transposed ? in : out;
  const int64_t strided_size = transposed ? out : in;
  std::vector<Tap> taps;
  for (int64_t tap = 0; tap < axis.size; ++tap) {
    const int64_t shift = tap * axis.dilation - axis.pad_begin;
    const int64_t begin = std::max<int64_t>(0, ceil_div(-shift, axis.stride));
    const int64_t end = std::min(dense_size, ceil_div(strided_size - shift, axis.stride));
    const Progression dense = {begin, 1};
    const Progression strided = {begin * axis.stride + shift, axis.stride};
    taps.push_back(transposed ? Tap{end - begin, dense, strided}
                              : Tap{end - begin, strided, dense});
  }
  return taps;
}

/// Adds one input plane, filtered, to one output plane.
struct PlaneFilter {
  std::vector<Tap> rows;
  std::vector<Tap> columns;
  int64_t in_width;
  int64_t out_width;

  template <class Sum>
  void add(const Sum* in, const Sum* weights, Sum* out) const {
    for (const Tap& row : rows) {
      for (const Tap column : columns) {
        const Sum weight = *weights++;
        for (int64_t y = 0; y < row.count; ++y) {
          const Sum* from = in + row.in[y] * in_width;
          Sum* to = out + row.out[y] * out_width;
          for (int64_t x = 0; x < column.count; ++x)
            to[column.out[x]] += from[column.in[x]] * weight;
        }
      }
    }
  }
};

/// The elements less their zero points, which may differ along axis 0.
template <class Sum>
std::vector<Sum> centered(const Tensor& tensor, const Value& value) {
  std::vector<Sum> elements = to_vector<Sum>(tensor);
  if (tensor.dtype() == DType::f32 || !value.quantization) return elements;
  const std::vector<int32_t>& zero_points = value.quantization->zero_points;
  require<UnsupportedError>(
      zero_points.size() == 1 || normalize_axis(value.quantization->axis, 4) == 0,
      "weights must be quantized per tensor or per output channel");
  const size_t run = elements.size() / zero_points.size();
  auto element = elements.begin();
  for (const int32_t zero_point : zero_points) {
    for (size_t index = 0; index < run; ++index) *element++ -= zero_point;
  }
  return elements;
}

/// Calls `store(channel, sums)` with each output plane in turn, bias included.
template <class Sum, class Store>
void convolve(const Conv& conv, const Node& node, std::span<const Tensor> inputs, Store store) {
  std::vector<Tensor> parts = {inputs[0]};
  for (const int piece : conv.pieces) parts.push_back(inputs[piece]);
  const Tensor joined = concatenate(parts, 1);
  const Shape& in = joined.shape();
  const Shape& out = node.output()->shape;
  auto x =
      conv.zero_points.empty() ? centered<Sum>(joined, *node.input(0)) : to_vector<Sum>(joined);
  for (size_t index = 0; !conv.zero_points.empty() && index < x.size(); ++index) {
    x[index] -= conv.zero_points[index / (in[2] * in[3]) % in[1]];
  }
  const auto weights = centered<Sum>(inputs[Conv::kWeights], *node.input(Conv::kWeights));
  const auto bias = node.input(Conv::kBias) != nullptr ? to_vector<Sum>(inputs[Conv::kBias])
                                                       : std::vector<Sum>(out[1]);
  const auto [rows, columns] = conv.resolve(node);
  const PlaneFilter filter = {taps_of(rows, in[2], out[2], conv.transposed),
                              taps_of(columns, in[3], out[3], conv.transposed), in[3], out[3]};
  const int64_t depth = in[1] / conv.groups;
  std::vector<Sum> sums;
  for (int64_t image = 0; image < out[0]; ++image) {
    for (int64_t channel = 0; channel < out[1]; ++channel) {
      const int64_t group = channel / (out[1] / conv.groups);
      sums.assign(out[2] * out[3], bias[channel]);
      for (int64_t source = 0; source < depth; ++source) {
        filter.add(x.data() + (image * in[1] + group * depth + source) * in[2] * in[3],
                   weights.data() + (channel * depth + source) * rows.size * columns.size,
                   sums.data());
      }
      store(channel, sums);
    }
  }
}

}  // namespace

std::vector<Tensor> Conv::evaluate(const Node& node, std::span<const Tensor> inputs) const {
  const Value& output = *node.output();
  if (element_count(output.shape) == 0) return {Tensor(output.dtype, output.shape)};
  Tensor y(dequantizes ? DType::f32 : output.dtype, output.shape);
  if (dequantizes) {
    float* next = y.elements<float>().data();
    convolve<int64_t>(*this, node, inputs, [&](int64_t channel, const std::vector<int64_t>& sums) {
      const float scale = requantization_scale(node, channel);
      for (const int64_t sum : sums) *next++ = static_cast<float>(sum) * scale;
    });
    run_on_floats(epilogue, y, inputs);
    return {output_quantization ? to_stored(y, *output_quantization, divides) : y};
  }
  if (y.dtype() == DType::f32) {
    float* next = y.elements<float>().data();
    convolve<double>(*this, node, inputs, [&](int64_t, const std::vector<double>& sums) {
      for (const double sum : sums) *next++ = static_cast<float>(sum);
    });
    run_on_floats(epilogue, y, inputs);
    return {y};
  }
  const int32_t zero_point = per_tensor(*node.output()).zero_point;
  const uint8_t low = epilogue.empty() ? 0 : quantize(epilogue[0].alpha, 0);
  const uint8_t high = epilogue.empty() ? UINT8_MAX : quantize(epilogue[0].beta, 0);
  uint8_t* next = y.elements<uint8_t>().data();
  convolve<int64_t>(*this, node, inputs, [&](int64_t channel, const std::vector<int64_t>& sums) {
    const float scale = requantization_scale(node, channel);
    for (const int64_t sum : sums) {
      const uint8_t stored = requantize(static_cast<int32_t>(sum), scale, zero_point);
      *next++ = std::min(std::max(stored, low), high);
    }
  });
  return {y};
}

}  // namespace dwell
