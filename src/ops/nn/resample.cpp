#include "ops/nn/resample.h"

#include <cmath>
#include <numeric>

#include "graph/tensors.h"
#include "ops/copy.h"
#include "ops/math/cast.h"
#include "ops/rules.h"

namespace dwell {
namespace {

struct Axis {
  int index = 0;
  int64_t in = 0;
  int64_t out = 0;
  float scale = 1;
};

void keep_aspect(Resample::Aspect aspect, std::vector<Axis>& axes) {
  const auto [least, most] = std::ranges::minmax(axes, {}, &Axis::scale);
  const bool is_known = std::ranges::none_of(
      axes, [](const Axis& axis) { return is_free(axis.in) || is_free(axis.out); });
  for (Axis& axis : axes) {
    axis.scale = aspect == Resample::Aspect::not_larger ? least.scale : most.scale;
    axis.out = is_known ? std::llround(axis.scale * static_cast<float>(axis.in)) : new_free_size();
  }
}

std::vector<Axis> resized_axes(const Resample& op, const Node& node) {
  const Shape& shape = node.input(0)->shape;
  const Value& target = *node.input(1);
  Shape indices = op.axes;
  if (indices.empty()) {
    indices.resize(shape.size());
    std::iota(indices.begin(), indices.end(), 0);
  }
  const int64_t count = shape_of_rank(target, 1, "the scales or sizes")[0];
  require(!indices.empty() && may_equal(count, std::ssize(indices)),
          "it needs one scale or size for each axis");
  const bool has_sizes = !is_float(target.dtype);
  Shape sizes = free_shape(indices.size());
  if (has_sizes) sizes = integer_list(target, "the sizes").value_or(sizes);

  std::vector<Axis> axes;
  for (size_t position = 0; position < indices.size(); ++position) {
    const int index = normalize_axis(indices[position], shape.size());
    require(std::ranges::count(axes, index, &Axis::index) == 0, "axis ", index, " is listed twice");
    Axis& axis = axes.emplace_back(Axis{index, shape[index], sizes[position]});
    if (!has_sizes && target.constant) {
      axis.scale = to_vector<float>(*target.constant)[position];
      axis.out = op.resize.scaled_size(axis.in, axis.scale);
    } else if (axis.in != 0) {
      axis.scale = static_cast<float>(axis.out) / static_cast<float>(axis.in);
    }
    require(axis.in != 0 || may_equal(axis.out, 0), "an empty axis cannot be enlarged");
  }
  if (has_sizes && op.aspect != Resample::Aspect::stretch) keep_aspect(op.aspect, axes);
  return axes;
}

std::vector<SampleTap> taps_around(const Resample& op, const Axis& axis, double source) {
  const auto inside = [&](double index) {
    return static_cast<int64_t>(std::clamp(index, 0.0, static_cast<double>(axis.in - 1)));
  };
  if (op.resize.filter == Resize::Filter::nearest) return {{inside(source), 1}};
  const double density = op.antialias ? std::min(axis.scale, 1.F) : 1;
  const double radius = (op.cubic ? 2 : 1) / density;
  std::vector<SampleTap> taps;
  double total = 0;
  for (auto index = static_cast<int64_t>(std::floor(source - radius)) + 1;
       static_cast<double>(index) < source + radius; ++index) {
    if (op.excludes_outside && (index < 0 || index >= axis.in)) continue;
    const double distance = std::abs(static_cast<double>(index) - source) * density;
    const double weight = op.cubic ? cubic_weight(distance, op.cubic_coefficient) : 1 - distance;
    taps.push_back({inside(static_cast<double>(index)), weight});
    total += weight;
  }
  for (SampleTap& tap : taps) tap.weight /= total;
  return taps;
}

/// None for an index that takes the fill. `crop` is empty, or the start and the end.
std::vector<SampleTap> taps_of(const Resample& op, const Axis& axis, int64_t index,
                               std::span<const float> crop) {
  const auto x = static_cast<float>(index);
  const auto in = static_cast<float>(axis.in);
  const auto out = static_cast<float>(axis.out);
  if (crop.empty()) return taps_around(op, axis, op.resize.source(x, axis.scale, in, out));
  const float source = out > 1 ? crop[0] * (in - 1) + x * (crop[1] - crop[0]) * (in - 1) / (out - 1)
                               : (crop[0] + crop[1]) / 2 * (in - 1);
  const bool is_inside = source >= 0 && source <= in - 1;
  if (!is_inside) return {};
  // At a scale of 1, all that is left to do is to round.
  return taps_around(op, axis, op.resize.source(source, 1, in, in));
}

/// From this length on, `blend_runs` is the faster, as it vectorizes.
constexpr int64_t kLongRun = 16;

/// This and the next write a run of results, and return its end.
template <class T>
float* blend_each(const std::vector<SampleTap>& taps, const T* from, int64_t count, float fill,
                  float* to) {
  for (int64_t inner = 0; inner < count; ++inner) {
    double sum = taps.empty() ? fill : 0;
    for (const SampleTap& tap : taps) sum += tap.weight * from[tap.index * count + inner];
    *to++ = static_cast<float>(sum);
  }
  return to;
}

template <class T, class Sum>
float* blend_runs(const std::vector<SampleTap>& taps, const T* from, std::vector<Sum>& sums,
                  float fill, float* to) {
  std::ranges::fill(sums, taps.empty() ? fill : 0);
  for (const SampleTap tap : taps) {
    const T* __restrict run = from + tap.index * std::ssize(sums);
    const auto weight = static_cast<Sum>(tap.weight);
    Sum* __restrict sum = sums.data();
    for (size_t inner = 0; inner < sums.size(); ++inner) sum[inner] += weight * run[inner];
  }
  return std::ranges::transform(sums, to, [](Sum sum) { return static_cast<float>(sum); }).out;
}

template <class T>
Tensor resample(const Resample& op, const Tensor& x, const Axis& axis,
                std::span<const float> crop) {
  Shape shape = x.shape();
  shape[axis.index] = axis.out;
  Tensor y(DType::f32, shape);
  const AxisSplit split(x.shape(), axis.index);
  std::vector<std::vector<SampleTap>> filters(axis.out);
  for (int64_t index = 0; auto& taps : filters) taps = taps_of(op, axis, index++, crop);
  float* next = y.elements<float>().data();
  // A blend of bytes is rounded to a byte again.
  std::vector<std::conditional_t<sizeof(T) == 1, float, double>> sums(split.inner);
  for (int64_t outer = 0; outer < split.outer; ++outer) {
    const T* from = x.elements<T>().data() + outer * split.size * split.inner;
    for (const std::vector<SampleTap>& taps : filters) {
      next = split.inner < kLongRun ? blend_each(taps, from, split.inner, op.fill, next)
                                    : blend_runs(taps, from, sums, op.fill, next);
    }
  }
  return y;
}

}  // namespace

double cubic_weight(double distance, double coefficient) {
  const double d = std::abs(distance);
  if (d <= 1) return ((coefficient + 2) * d - (coefficient + 3)) * d * d + 1;
  return d < 2 ? (((d - 5) * d + 8) * d - 4) * coefficient : 0;
}

std::string Resample::describe() const {
  return text(cubic ? "cubic " : "", resize.describe(), antialias ? " antialias" : "",
              " axes=", to_string(axes));
}

std::vector<std::vector<SampleTap>> Resample::filters(const Node& node, int axis) const {
  const std::vector<Axis> resized = resized_axes(*this, node);
  const auto found = std::ranges::find(resized, axis, &Axis::index);
  const bool is_kept = found == resized.end() || found->scale == 1;
  std::vector<std::vector<SampleTap>> result(node.output()->shape[axis]);
  for (int64_t index = 0; index < std::ssize(result); ++index) {
    result[index] =
        is_kept ? std::vector<SampleTap>{{index, 1}} : taps_of(*this, *found, index, {});
  }
  return result;
}

std::optional<std::string> Resample::why_not_on_pixels(const Node& node) const {
  if (node.inputs[0]->rank() != 4) return "the input is not an image";
  if (node.input(2) != nullptr) return "it crops";
  for (const int axis : {0, 1}) {
    for (int64_t index = 0; const std::vector<SampleTap>& taps : filters(node, axis)) {
      if (taps.size() != 1 || taps[0].index != index++)
        return "it resizes more than rows and columns";
    }
  }
  return std::nullopt;
}

void Resample::infer(const Node& node) const {
  check_inputs(node, 2, 1);
  const Value& x = *node.input(0);
  check_type(x, {DType::f32, DType::u8}, "this kind of resizing");
  if (!x.has_shape) return set_output(node, DType::f32, std::nullopt);
  const std::vector<Axis> resized = resized_axes(*this, node);
  if (const Value* crop = node.input(2)) {
    require(may_equal(shape_of_rank(*crop, 1, "the crop")[0], 2 * std::ssize(resized)),
            "the crop needs a start and an end for each axis");
  }
  Shape shape = x.shape;
  for (const Axis& axis : resized) {
    shape[axis.index] = axis.out;
    if (aligns_rounded_size || resize.coordinates != Resize::Coordinates::align_corners) continue;
    const bool is_fraction =
        !is_free(axis.out) && is_float(node.input(1)->dtype) &&
        axis.scale * static_cast<float>(axis.in) != static_cast<float>(axis.out);
    require<UnsupportedError>(!is_fraction, "aligned corners are ambiguous where a scale of ",
                              axis.scale, " does not give a whole size");
  }
  set_output(node, DType::f32, std::move(shape));
}

std::vector<Tensor> Resample::evaluate(const Node& node, std::span<const Tensor> inputs) const {
  if (element_count(node.output()->shape) == 0) return {Tensor(DType::f32, node.output()->shape)};
  const std::vector<Axis> resized = resized_axes(*this, node);
  Tensor y = inputs[0];
  for (size_t position = 0; position < resized.size(); ++position) {
    std::vector<float> crop;
    if (node.input(2) != nullptr) {
      const std::vector<float> bounds = to_vector<float>(inputs[2]);
      crop = {bounds[position], bounds[resized.size() + position]};
    }
    if (resized[position].scale == 1 && crop.empty()) continue;
    y = y.dtype() == DType::u8 ? resample<uint8_t>(*this, y, resized[position], crop)
                               : resample<float>(*this, y, resized[position], crop);
  }
  return {cast(y, DType::f32)};
}

}  // namespace dwell
