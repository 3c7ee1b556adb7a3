#include "vision/decoders/outputs.h"

#include <algorithm>
#include <cmath>

#include "graph/tensors.h"
#include "ops/math/cast.h"
#include "vision/decoders/maxima.h"
#include "vision/lower_case.h"

namespace dwell::vision {
namespace {

/// A map that is smaller than its input by more than this is a detector's grid, not a picture.
constexpr int64_t kCoarsestMap = 8;

bool has_proportions_of(const Framing& framing, int64_t height, int64_t width) {
  const int64_t rows = framing.down.size;
  const int64_t columns = framing.across.size;
  return height * kCoarsestMap >= rows && width * kCoarsestMap >= columns &&
         std::abs(height * columns - width * rows) <= std::max(rows, columns);
}

MaximaRoutines best_maxima_routines() {
  MaximaRoutines routines{};
  cpu::TargetSet::detect().for_each_simd(
      [&]<cpu::Target kTarget> { routines = maxima_routines<kTarget>(); });
  return routines;
}

}  // namespace

std::optional<std::vector<Tensor>> declared_outputs(const Model& model) {
  std::vector<Tensor> outputs;
  for (const TensorInfo& output : model.outputs()) {
    Shape shape;
    for (const Dimension& dimension : output.shape) {
      const int64_t* const size = std::get_if<int64_t>(&dimension);
      if (size == nullptr && (!shape.empty() || output.shape.size() == 1)) return std::nullopt;
      shape.push_back(size != nullptr ? *size : 1);
    }
    outputs.emplace_back(output.dtype, std::move(shape), nullptr);
  }
  return outputs;
}

Tensor real_output(const DecodeRequest& request, size_t index) {
  const Tensor& stored = request.outputs[index];
  if (stored.dtype() == DType::f32) return stored;
  if (stored.dtype() == DType::f16) return cast(stored, DType::f32);
  const Quantization steps =
      request.infos[index].quantization.value_or(Quantization{.scales = {1}, .zero_points = {0}});
  const Shape& shape = stored.shape();
  // So many neighbours share a scale.
  const int64_t run = steps.scales.size() == 1
                          ? static_cast<int64_t>(stored.size())
                          : dense_pitches(shape)[normalize_axis(steps.axis, shape.size())];
  Tensor real(DType::f32, shape);
  visit_type(stored.dtype(), [&]<class Stored>(Stored) {
    const Stored* from = stored.elements<Stored>().data();
    float* to = real.elements<float>().data();
    for (size_t part = 0; part * run < stored.size(); ++part, from += run, to += run) {
      const float scale = steps.scales[part % steps.scales.size()];
      const auto zero = static_cast<float>(steps.zero_points[part % steps.zero_points.size()]);
      std::transform(from, from + run, to,
                     [=](Stored value) { return (static_cast<float>(value) - zero) * scale; });
    }
  });
  return real;
}

bool is_named_like(const TensorInfo& output, std::initializer_list<std::string_view> words) {
  const std::string name = lower_case(output.name);
  return std::ranges::any_of(words, [&](std::string_view w) { return name.find(w) != name.npos; });
}

bool is_vector(const Shape& shape) {
  return std::ranges::count(shape, 1) + 1 == std::ssize(shape) && std::ranges::max(shape) > 1;
}

bool is_class_index(double value) {
  constexpr double kMostClasses = 1e9;
  return value >= 0 && value < kMostClasses && value == std::floor(value);
}

Table::Table(const DecodeRequest& request, size_t index, bool is_transposed)
    : values_(real_output(request, index)), is_transposed_(is_transposed) {}

int64_t Table::best_of(int64_t row, int64_t first, int64_t count) const {
  int64_t best = 0;
  for (int64_t column = 1; column < count; ++column) {
    if (at(row, first + column) > at(row, first + best)) best = column;
  }
  return best;
}

std::vector<float> Table::maxima(int64_t first, int64_t count) const {
  const MaximaRoutines routines = best_maxima_routines();
  const float* const values = values_.elements<float>().data();
  std::vector<float> highest(rows());
  if (is_transposed_) {
    routines.across_lines(values + first * rows(), rows(), count, rows(), highest.data());
  } else {
    routines.along_lines(values + first, columns(), rows(), count, highest.data());
  }
  return highest;
}

std::optional<Grid> as_grid(const DecodeRequest& request, size_t index) {
  const Framing& framing = *request.framing;
  for (const bool is_planar : {framing.is_planar(), !framing.is_planar()}) {
    Shape shape = request.outputs[index].shape();
    if (shape.size() == 4 && shape[0] == 1) shape.erase(shape.begin());
    if (shape.size() == 2) shape.insert(is_planar ? shape.begin() : shape.end(), 1);
    if (shape.size() != 3 || request.outputs[index].size() == 0) return std::nullopt;
    if (!is_planar) std::ranges::rotate(shape, shape.begin() + 2);
    if (has_proportions_of(framing, shape[1], shape[2])) {
      return Grid{index, is_planar, shape[0], shape[1], shape[2]};
    }
  }
  return std::nullopt;
}

GridSample::GridSample(const Side& side, int64_t cells, int64_t pixel) {
  const double place = side.from_frame(pixel + 0.5) * cells / side.size;
  const double between = std::clamp<double>(place - 0.5, 0, cells - 1);
  cell = place < 0 || place >= cells ? -1 : static_cast<int64_t>(place);
  low = static_cast<int64_t>(between);
  high = std::min(low + 1, cells - 1);
  weight = static_cast<float>(between - low);
}

std::vector<GridSample> grid_samples(const Side& side, int64_t cells, int64_t first_pixel,
                                     int64_t pixels) {
  std::vector<GridSample> samples;
  samples.reserve(pixels);
  for (int64_t pixel = first_pixel; pixel < first_pixel + pixels; ++pixel) {
    samples.emplace_back(side, cells, pixel);
  }
  return samples;
}

}  // namespace dwell::vision
