#include "dwell/preprocess.h"

#include <algorithm>
#include <cmath>

#include "base/out_of_memory.h"
#include "graph/tensors.h"
#include "ops/math/cast.h"
#include "vision/framing.h"
#include "vision/resample.h"

namespace dwell {
namespace {

constexpr int64_t kLevels = 256;

void check(const Frame& frame) {
  require<InputError>(frame.pixels != nullptr, "the frame is empty");
  require<InputError>(frame.channels == 1 || frame.channels == 3 || frame.channels == 4,
                      "a frame has 1, 3 or 4 channels, not ", frame.channels);
}

vision::FrameFilter parse_filter(const std::string& name) {
  if (name == "pillow") return vision::FrameFilter::pillow;
  if (name == "opencv") return vision::FrameFilter::opencv;
  fail<InputError>("unknown filter '", name, "'; expected 'pillow' or 'opencv'");
}

/// Between black and white in an integer input.
constexpr int64_t kFewestSteps = 8;

template <class T>
std::vector<T> per_channel(const char* name, std::vector<T> values, T otherwise, int64_t channels) {
  require<InputError>(values.size() <= 1 || std::ssize(values) == channels, name,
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
    fail<InputError>("std divides pixels of 0 to 255, so ", options.std.front(),
                     " is far too small; for a factor of that size, give ",
                     1 / options.std.front());
  }
  PreprocessOptions scaled = options;
  if (scaled.std.empty()) scaled.std = {1};
  const bool scales_std = std::ranges::max(scaled.std) <= 1;
  fail<InputError>(statistics_text(options, 1, 1),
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

/// Without a place yet.
vision::Canvas make_canvas(const TensorInfo& target, const Framing& framing,
                           const PreprocessOptions& options) {
  const int64_t channels = framing.shape[framing.channel_axis];
  const Quantization quantization = quantization_for(target, framing, options);
  const auto means = per_channel("mean", options.mean, 0.0, channels);
  const auto deviations = per_channel("std", options.std, 1.0, channels);
  const auto scales = per_channel("the scale", quantization.scales, 1.0F, channels);
  const auto zero_points = per_channel("the zero point", quantization.zero_points, 0, channels);

  vision::Canvas canvas;
  Tensor table(DType::f64, {channels, kLevels});
  double* entry = table.elements<double>().data();
  for (int64_t source = 0; source < channels; ++source) {
    const int64_t c = options.bgr ? channels - 1 - source : source;
    const float mean = canvas.means[source] = static_cast<float>(means[c]);
    const float deviation = canvas.deviations[source] = static_cast<float>(deviations[c]);
    require<InputError>(std::isfinite(mean), "mean cannot be ", means[c]);
    require<InputError>(std::isnormal(deviation), "std cannot be ", deviations[c]);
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
    require<InputError>(levels_kept(canvas.table, source) > kFewestSteps, "a mean of ",
                        canvas.means[source], " with a std of ", canvas.deviations[source],
                        " leaves almost nothing of a picture in the integers of input '",
                        target.name, "'; it may take pixels as they are");
  }
  return canvas;
}

/// The part of an axis that shows the frame.
vision::Scaling visible_part(const Side& side) {
  return {.from = side.frame_size,
          .to = side.resized,
          .first = std::max<int64_t>(-side.offset, 0),
          .count = std::min(side.size, side.resized)};
}

Tensor fit_frame(const Frame& frame, const TensorInfo& target, const PreprocessOptions& options) {
  check(frame);
  const vision::FrameFilter filter = parse_filter(options.filter);
  const Framing framing(target, frame.height, frame.width, options.fit);
  vision::Canvas canvas = make_canvas(target, framing, options);
  Tensor tensor(target.dtype, framing.shape);

  const Shape pitches = dense_pitches(framing.shape);
  canvas.row_pitch = pitches[framing.down.axis];
  canvas.pixel_pitch = pitches[framing.across.axis];
  const auto canvas_at = [&](int64_t y, int64_t x) {
    const int64_t channels = framing.shape[framing.channel_axis];
    for (int64_t c = 0; c < channels; ++c) {
      const int64_t element =
          c * pitches[framing.channel_axis] + y * canvas.row_pitch + x * canvas.pixel_pitch;
      canvas.origins[options.bgr ? channels - 1 - c : c] =
          static_cast<std::byte*>(tensor.data()) + element * size_of(target.dtype);
    }
    return canvas;
  };
  const Side& down = framing.down;
  const Side& across = framing.across;
  if (down.resized < down.size || across.resized < across.size) {
    vision::paint_black(canvas_at(0, 0), down.size, across.size);
  }
  vision::resample(
      frame, filter, visible_part(down), visible_part(across),
      canvas_at(std::max<int64_t>(down.offset, 0), std::max<int64_t>(across.offset, 0)));
  return tensor;
}

}  // namespace

Tensor preprocess(const Frame& frame, const TensorInfo& target, const PreprocessOptions& options) {
  return report_out_of_memory([&] { return fit_frame(frame, target, options); });
}

}  // namespace dwell
