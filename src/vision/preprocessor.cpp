#include "vision/preprocessor.h"

#include <algorithm>
#include <cmath>

#include "graph/tensors.h"
#include "ops/math/cast.h"

namespace dwell::vision {
namespace {

constexpr int64_t kLevels = 256;

FrameFilter parse_filter(const std::string& name) {
  if (name == "pillow") return FrameFilter::pillow;
  if (name == "opencv") return FrameFilter::opencv;
  fail<InputError>("unknown filter '", name, "'; expected 'pillow' or 'opencv'");
}

/// Between black and white in an integer input.
constexpr int64_t kFewestSteps = 8;

template <class T>
std::vector<T> per_channel(const char* name, std::vector<T> values, T otherwise, int64_t channels) {
  require<BadStatistics>(values.size() <= 1 || std::ssize(values) == channels, name,
                         " takes one value", channels == 1 ? " for a grey input" : " or three",
                         ", not ", values.size());
  values.resize(channels, values.empty() ? otherwise : values.front());
  return values;
}

/// Such as "mean 1,2,3 and std 4".
std::string statistics_text(const PreprocessOptions& options, double mean_factor,
                            double std_factor) {
  std::string words;
  const auto add = [&](const char* name, const std::vector<double>& values, double factor) {
    for (size_t index = 0; index < values.size(); ++index) {
      words += index > 0 ? "," : text(words.empty() ? "" : " and ", name, " ");
      words += text(values[index] * factor);
    }
  };
  add("mean", options.mean, mean_factor);
  add("std", options.std, std_factor);
  return words;
}

/// torchvision and others write statistics for pixels of 0 to 1.
void check_pixel_scale(const TensorInfo& target, const PreprocessOptions& options) {
  const auto are_fractions = [](const std::vector<double>& values) {
    return std::ranges::all_of(values, [](double value) { return std::abs(value) < 1; }) &&
           std::ranges::any_of(values, [](double value) { return value != 0; });
  };
  const bool is_unit_mean = are_fractions(options.mean);
  const bool is_pixel_mean =
      std::ranges::any_of(options.mean, [](double value) { return std::abs(value) > 1; });
  // Plain integers have no fractions, so they may need the pixels stretched.
  const bool may_stretch = is_pixel_mean && !is_float(target.dtype) && !target.quantization;
  const bool is_unit_std = are_fractions(options.std) && !may_stretch;
  if (!is_unit_mean && !is_unit_std) return;

  constexpr double kWhite = kLevels - 1;
  // OpenCV and ncnn multiply by a scale such as 1/255. No photos have so small a deviation.
  constexpr double kLeastDeviation = 0.05;
  if (is_unit_std && std::ranges::max(options.std) < kLeastDeviation) {
    fail<BadStatistics>("std divides pixels of 0 to 255, so ", options.std.front(),
                        " is far too small; for a factor of that size, give ",
                        1 / options.std.front());
  }
  PreprocessOptions scaled = options;
  if (scaled.std.empty()) scaled.std = {1};
  const bool scales_std = std::ranges::max(scaled.std) <= 1;
  fail<BadStatistics>(
      statistics_text(options, 1, 1),
      " would suit pixels of 0 to 1, but pixels run from 0 to 255. Multiply by 255: ",
      statistics_text(scaled, is_pixel_mean ? 1 : kWhite, scales_std ? kWhite : 1));
}

/// How many values the levels of one channel keep, after rounding and saturating.
int64_t levels_kept(const Tensor& table, int64_t channel) {
  const size_t size = size_of(table.dtype());
  const auto* entry = static_cast<const std::byte*>(table.data()) + channel * kLevels * size;
  int64_t count = 1;
  for (int level = 1; level < kLevels; ++level, entry += size) {
    if (!std::equal(entry, entry + size, entry + size)) ++count;
  }
  return count;
}

Quantization quantization_for(const TensorInfo& target, const Framing& framing,
                              const PreprocessOptions& options) {
  const bool is_raw = options.mean.empty() && options.std.empty();
  if (is_raw && target.dtype == DType::i8) return {.zero_points = {-128}};
  if ((is_raw && target.dtype == DType::u8) || !target.quantization) return {};
  require<InputError>(target.quantization->scales.size() == 1 ||
                          std::cmp_equal(target.quantization->axis, framing.channel_axis),
                      "input '", target.name,
                      "' is quantized along another axis than its channels");
  return *target.quantization;
}

Canvas make_canvas(const TensorInfo& target, const PreprocessOptions& options) {
  const Framing framing(target);
  const int64_t channels = framing.shape[framing.channel_axis];
  const Quantization quantization = quantization_for(target, framing, options);
  const auto means = per_channel("mean", options.mean, 0.0, channels);
  const auto deviations = per_channel("std", options.std, 1.0, channels);
  const auto scales = per_channel("the scale", quantization.scales, 1.0F, channels);
  const auto zero_points = per_channel("the zero point", quantization.zero_points, 0, channels);

  Canvas canvas;
  Tensor table(DType::f64, {channels, kLevels});
  double* entry = table.elements<double>().data();
  for (int64_t source = 0; source < channels; ++source) {
    const int64_t c = options.bgr ? channels - 1 - source : source;
    const float mean = canvas.means[source] = static_cast<float>(means[c]);
    const float deviation = canvas.deviations[source] = static_cast<float>(deviations[c]);
    require<BadStatistics>(std::isfinite(mean), "mean cannot be ", means[c]);
    require<BadStatistics>(std::isnormal(deviation), "std cannot be ", deviations[c]);
    for (int level = 0; level < kLevels; ++level) {
      const double real = target.dtype == DType::f32
                              ? (static_cast<float>(level) - mean) / deviation
                              : (level - means[c]) / deviations[c];
      *entry++ = is_float(target.dtype) ? real : std::rint(real / scales[c]) + zero_points[c];
    }
  }
  check_pixel_scale(target, options);
  canvas.table = cast(table, target.dtype);
  for (int64_t source = 0; source < channels && !is_float(target.dtype); ++source) {
    require<BadStatistics>(levels_kept(canvas.table, source) > kFewestSteps, "a mean of ",
                           canvas.means[source], " with a std of ", canvas.deviations[source],
                           " leaves almost nothing of a picture in the integers of input '",
                           target.name, "'; it may take pixels as they are");
  }
  return canvas;
}

int32_t packed_colour(const std::vector<int>& pad, int64_t channels) {
  require<InputError>(pad.size() <= 1 || pad.size() == 3, "pad takes one value or three, not ",
                      pad.size());
  int32_t colour = 0;
  int32_t grey = 1 << (kColourBits - 1);
  for (size_t c = 0; c < 3 && !pad.empty(); ++c) {
    const int level = pad[c % pad.size()];
    require<InputError>(level >= 0 && level < kLevels, "pad takes levels of 0 to 255, not ", level);
    colour |= level << (8 * c);
    grey += level * kGreyWeights[c];
  }
  return channels == 1 ? grey >> kColourBits : colour;
}

}  // namespace

Scaling visible_part(const Side& side) {
  return {.origin = side.origin,
          .from = side.frame_size,
          .to = side.resized,
          .first = std::max<int64_t>(-side.offset, 0),
          .count = side.shown()};
}

Preprocessor::Preprocessor(const TensorInfo& target, const PreprocessOptions& options)
    : filter_(parse_filter(options.filter)),
      is_bgr_(options.bgr),
      canvas_(make_canvas(target, options)),
      pad_colour_(packed_colour(options.pad, table().shape()[0])) {}

Canvas Preprocessor::canvas_at(const Framing& framing, void* image, int64_t y, int64_t x) const {
  const Shape pitches = dense_pitches(framing.shape);
  Canvas canvas = canvas_;
  canvas.row_pitch = pitches[framing.down.axis];
  canvas.pixel_pitch = pitches[framing.across.axis];
  for (int64_t colour = 0; colour < table().shape()[0]; ++colour) {
    const int64_t element = channel_for(colour) * pitches[framing.channel_axis] +
                            y * canvas.row_pitch + x * canvas.pixel_pitch;
    canvas.origins[colour] = static_cast<std::byte*>(image) + element * size_of(table().dtype());
  }
  return canvas;
}

void Preprocessor::paint_bars(const Framing& framing, void* image) const {
  const auto paint_bar = [&](int64_t y, int64_t x, int64_t height, int64_t width) {
    if (height > 0 && width > 0) paint(canvas_at(framing, image, y, x), pad_colour_, height, width);
  };
  const Side& down = framing.down;
  const Side& across = framing.across;
  const int64_t bottom = down.bar() + down.shown();
  const int64_t right = across.bar() + across.shown();
  paint_bar(0, 0, down.bar(), across.size);
  paint_bar(bottom, 0, down.size - bottom, across.size);
  paint_bar(down.bar(), 0, down.shown(), across.bar());
  paint_bar(down.bar(), right, down.shown(), across.size - right);
}

void Preprocessor::fill_between_bars(const Pixels& pixels, const Framing& framing,
                                     void* image) const {
  resample(pixels, filter_, visible_part(framing.down), visible_part(framing.across),
           canvas_at(framing, image, framing.down.bar(), framing.across.bar()));
}

}  // namespace dwell::vision
