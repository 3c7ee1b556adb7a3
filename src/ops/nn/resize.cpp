// Coordinates are worked out in float32, step for step as ONNX Runtime or LiteRT does: the last
// bit decides which pixel is nearest.
#include "ops/nn/resize.h"

#include <array>
#include <cmath>

#include "graph/tensors.h"
#include "ops/copy.h"
#include "ops/math/cast.h"
#include "ops/rounding.h"
#include "ops/rules.h"

namespace dwell {
namespace {

Shape wanted_shape(const Resize& op, const Shape& x, const Value& target) {
  const int64_t count = shape_of_rank(target, 1, "the scales or sizes")[0];
  require(may_equal(count, 4), "there must be 4 scales or sizes, not ", count);
  if (!is_float(target.dtype)) return integer_list(target, "the sizes").value_or(free_shape(4));
  check_type(target, {DType::f32}, "the scales");
  if (!target.constant) return free_shape(4);
  const auto scales = target.constant->elements<float>();
  require<UnsupportedError>(scales[0] == 1 && scales[1] == 1,
                            "only rows and columns can be resized");
  return {x[0], x[1], op.scaled_size(x[2], scales[2]), op.scaled_size(x[3], scales[3])};
}

float source_of(const Resize& op, float x, float scale, float in, float out) {
  using enum Resize::Coordinates;
  if (scale == 1) return x;
  const auto unscaled = [&](float at) { return op.multiplies ? at * (in / out) : at / scale; };
  const float centre = unscaled(x + 0.5F);
  switch (op.coordinates) {
    case half_pixel: return centre - 0.5F;
    case half_pixel_symmetric: return in / 2 * (1 - out / (scale * in)) + centre - 0.5F;
    case pytorch_half_pixel: return out > 1 ? centre - 0.5F : 0;
    case align_corners:
      if (out <= 1) return 0;
      return op.multiplies ? x * ((in - 1) / (out - 1)) : x * (in - 1) / (out - 1);
    case asymmetric: return unscaled(x);
    case half_pixel_unshifted: break;
  }
  return centre;
}

float nearest(Resize::Rounding rounding, float x, float scale) {
  constexpr float kTieTolerance = 1e-6F;
  const bool is_tie = std::abs(x - std::floor(x) - 0.5F) <= kTieTolerance;
  switch (rounding) {
    case Resize::Rounding::half_down: return is_tie ? std::floor(x) : std::round(x);
    case Resize::Rounding::half_up: return is_tie ? std::ceil(x) : std::round(x);
    case Resize::Rounding::half_away: return std::round(x);
    case Resize::Rounding::floor: return std::floor(x);
    case Resize::Rounding::ceil: return std::ceil(x);
    case Resize::Rounding::floor_or_ceil: break;
  }
  return scale < 1 ? std::ceil(x) : std::floor(x);
}

Tensor pick(const Tensor& x, int axis, const std::vector<Sample>& samples) {
  Shape indices(samples.size());
  std::ranges::transform(samples, indices.begin(), &Sample::low);
  return take(x, axis, indices);
}

Tensor blend(const Tensor& x, int axis, const std::vector<Sample>& samples, bool are_bytes) {
  const AxisSplit split(x.shape(), axis);
  Shape shape = x.shape();
  shape[axis] = std::ssize(samples);
  Tensor y(DType::f32, shape);
  float* next = y.elements<float>().data();
  for (int64_t outer = 0; outer < split.outer; ++outer) {
    const float* from = x.elements<float>().data() + outer * split.size * split.inner;
    for (const Sample& sample : samples) {
      for (int64_t inner = 0; inner < split.inner; ++inner) {
        const float low = from[sample.low * split.inner + inner];
        const float high = from[sample.high * split.inner + inner];
        *next++ = are_bytes ? low + (high - low) * sample.weight
                            : low * (1 - sample.weight) + high * sample.weight;
      }
    }
  }
  return y;
}

}  // namespace

int64_t Resize::scaled_size(int64_t size, float scale) const {
  require(std::isfinite(scale) && scale > 0, "a scale cannot be ", scale);
  if (scale == 1) return size;
  if (is_free(size)) return new_free_size();
  const float scaled = static_cast<float>(size) * (scale + scale_margin);
  require(scaled <= static_cast<float>(kLargestSize), "a scale of ", scale, " is too large");
  return static_cast<int64_t>(scaled);
}

float Resize::source(float x, float scale, float in, float out) const {
  const float position = source_of(*this, x, scale, in, out);
  return filter == Filter::nearest ? nearest(rounding, position, scale) : position;
}

std::vector<Sample> Resize::samples(const Node& node, int axis) const {
  const int64_t size = node.input(0)->shape[axis];
  const auto in = static_cast<float>(size);
  const auto out = static_cast<float>(node.output()->shape[axis]);
  const Value& target = *node.input(1);
  const float scale = target.constant && target.dtype == DType::f32
                          ? target.constant->elements<float>()[axis]
                          : out / in;
  std::vector<Sample> result(node.output()->shape[axis]);
  for (size_t index = 0; index < result.size(); ++index) {
    const float at = std::clamp(source(static_cast<float>(index), scale, in, out), 0.F, in - 1);
    const int64_t low = std::min(static_cast<int64_t>(at), size - 1);
    const float weight = at - std::floor(at);
    const bool is_between = weight > 0 && low + 1 < size;
    result[index] = is_between ? Sample{low, low + 1, weight} : Sample{low, low, 0.5F};
  }
  return result;
}

std::string Resize::describe() const {
  constexpr std::array kCoordinates = {"half_pixel",         "half_pixel_symmetric",
                                       "pytorch_half_pixel", "align_corners",
                                       "asymmetric",         "half_pixel_unshifted"};
  constexpr std::array kRoundings = {"half_down", "half_up",       "floor",
                                     "ceil",      "floor_or_ceil", "half_away"};
  const char* mapping = kCoordinates.at(static_cast<size_t>(coordinates));
  if (filter == Filter::linear) return text("linear ", mapping);
  return text("nearest ", mapping, " ", kRoundings.at(static_cast<size_t>(rounding)));
}

void Resize::infer(const Node& node) const {
  check_inputs(node, 2);
  const Value& x = *node.input(0);
  if (filter == Filter::linear) check_type(x, {DType::f32, DType::u8}, "linear resizing");
  const Shape in = shape_of_rank(x, 4, "the input");
  const Shape out = wanted_shape(*this, in, *node.input(1));
  if (!may_equal(in[0], out[0]) || !may_equal(in[1], out[1])) {
    fail<UnsupportedError>("only rows and columns can be resized, not ", to_string(in), " to ",
                           to_string(out));
  }
  for (const int axis : {2, 3}) {
    require(in[axis] != 0 || may_equal(out[axis], 0), "an empty image cannot be enlarged");
  }
  set_output(node, x.dtype, Shape{in[0], in[1], out[2], out[3]});
}

std::vector<Tensor> Resize::evaluate(const Node& node, std::span<const Tensor> inputs) const {
  const Tensor& x = inputs[0];
  const std::vector<Sample> rows = samples(node, 2);
  const std::vector<Sample> columns = samples(node, 3);
  if (filter == Filter::nearest) return {pick(pick(x, 3, columns), 2, rows)};
  const bool are_bytes = x.dtype() == DType::u8;
  const Tensor blended =
      blend(blend(cast(x, DType::f32), 3, columns, are_bytes), 2, rows, are_bytes);
  if (!are_bytes) return {blended};
  Tensor y(DType::u8, blended.shape());
  std::ranges::transform(blended.elements<float>(), y.elements<uint8_t>().begin(),
                         [](float stored) { return quantize(stored, 0); });
  return {y};
}

}  // namespace dwell
