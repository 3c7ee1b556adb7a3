#include "quantize/ranges.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace dwell::quantizer {
namespace {

using Channels = std::vector<double>;

constexpr int kLastByte = 255;

struct Interval {
  double low = 0;
  double high = 0;

  double width() const { return high - low; }
  /// The least step with which it fits around this zero point.
  double step(int zero_point) const {
    return std::max(low < 0 ? -low / zero_point : 0,
                    high > 0 ? high / (kLastByte - zero_point) : 0);
  }
};

/// How far a channel's range should reach. Other images will exceed its greatest peak, by an amount
/// that falls off exponentially at a rate that the peaks' spread tells. At the result, a wider
/// range would add as much error by rounding all elements as it saved by clipping few. So the fewer
/// elements a channel has, as behind a global pool, the more room it gets.
double reach(const Peaks& peaks, const Extremes& extremes) {
  const auto samples = static_cast<double>(extremes.samples);
  const double tail = (peaks.greatest - (peaks.sum / samples)) / std::log(samples);
  if (!(tail > 0)) return peaks.greatest;
  constexpr double kSignalToNoise = 12 * kLastByte * kLastByte;
  const auto elements = static_cast<double>(extremes.elements);
  return peaks.greatest + (tail * std::log1p(kSignalToNoise * tail / (peaks.greatest * elements)));
}

/// The norm of the weights on each input channel.
Channels channel_gains(const Layer& layer) {
  if (!layer.filters) return {1};
  const Filters& filters = *layer.filters;
  const int64_t taps = filters.taps();
  Channels gains(layer.operands[0].channels);
  for (int64_t filter = 0; filter < filters.count(); ++filter) {
    for (int64_t term = filters.first_term(filter); const double weight : filters.row(filter)) {
      gains[term++ / taps] += weight * weight;
    }
  }
  for (double& gain : gains) gain = std::sqrt(gain);
  return gains;
}

class Chooser {
 public:
  Chooser(const Group& group, std::span<const Layer> layers,
          std::span<const LayerStatistics> statistics)
      : group_(group), layers_(layers), intervals_(group.channels()), gains_(group.channels()) {
    for (const Group::Reader& reader : group.readers) {
      const Extremes& extremes = statistics[reader.layer].extremes[reader.slot];
      reads_one_pixel_ = reads_one_pixel_ || extremes.elements == extremes.samples;
      const Channels& gains = reader_gains_.emplace_back(channel_gains(layers[reader.layer]));
      for (size_t channel = 0; channel < reader.origins.size(); ++channel) {
        const int64_t origin = reader.origins[channel];
        if (origin == Group::kPadding) continue;
        Interval& interval = intervals_[origin];
        interval.low = std::min(interval.low, -reach(extremes.below[channel], extremes));
        interval.high = std::max(interval.high, reach(extremes.above[channel], extremes));
        gains_[origin] = std::max(gains_[origin], gains[channel]);
      }
    }
    widen_quiet_channels();
  }

  Ranges choose() const {
    // OpenVINO 2026 misapplies a factor for each channel to a free number of channels, and behind a
    // convolution on one pixel if another size is free.
    const bool has_one_step = std::ranges::any_of(group_.sources, [&](const Operand& source) {
      return source.has_free_channels || (source.may_be_unpooled_pixel && reads_one_pixel_);
    });
    const auto is_on_images = [&](const Group::Reader& reader) {
      return is_depthwise(reader) && layers_[reader.layer].filters->window.size() == 2;
    };
    if (!has_one_step && group_.selections.empty() &&
        std::ranges::all_of(group_.readers, is_on_images)) {
      return with_own_zero_points();
    }
    const int zero_point = best_zero_point();
    const Channels least = least_steps(zero_point);
    Channels steps(least.size(), std::ranges::max(least));
    for (size_t index = 0; !has_one_step && index < group_.readers.size(); ++index) {
      refine(steps, least, group_.readers[index], reader_gains_[index]);
    }
    return {{steps.begin(), steps.end()}, {static_cast<uint8_t>(zero_point)}};
  }

 private:
  bool is_depthwise(const Group::Reader& reader) const {
    const std::optional<Filters>& filters = layers_[reader.layer].filters;
    return filters && filters->is_depthwise();
  }

  /// A channel that no sample excited may fire on another image. Each gets at least the range at
  /// which its rounding costs far less than that of the median one.
  void widen_quiet_channels() {
    constexpr double kLeastEffect = 0.125;
    constexpr double kLeastShareOfWidest = 1e-4;
    constexpr double kLeastWidest = 1e-12;
    Channels effects;
    double widest = kLeastWidest;
    for (size_t channel = 0; const Interval& interval : intervals_) {
      effects.push_back(interval.width() * gains_[channel++]);
      widest = std::max(widest, interval.width());
    }
    const auto median = effects.begin() + (std::ssize(effects) / 2);
    std::ranges::nth_element(effects, median);
    for (size_t channel = 0; Interval & interval : intervals_) {
      const double gain = gains_[channel++];
      const double width = std::clamp(gain > 0 ? *median * kLeastEffect / gain : widest,
                                      widest * kLeastShareOfWidest, widest);
      interval.high = std::max(interval.high, interval.low + width);
    }
  }

  Ranges with_own_zero_points() const {
    Ranges ranges;
    for (const Interval& interval : intervals_) {
      const double step = interval.width() / kLastByte;
      ranges.steps.push_back(static_cast<float>(step));
      ranges.zero_points.push_back(static_cast<uint8_t>(std::lround(-interval.low / step)));
    }
    return ranges;
  }

  Channels least_steps(int zero_point) const {
    Channels steps;
    for (const Interval& interval : intervals_) steps.push_back(interval.step(zero_point));
    return steps;
  }

  /// By the power of the rounding errors behind the weights.
  int best_zero_point() const {
    int best = kLastByte / 2;
    double least_noise = std::numeric_limits<double>::infinity();
    for (int zero_point = 0; zero_point <= kLastByte; ++zero_point) {
      double noise = 0;
      for (size_t channel = 0; const double step : least_steps(zero_point)) {
        const double error = step * gains_[channel++];
        noise += error * error;
      }
      if (noise < least_noise) {
        least_noise = noise;
        best = zero_point;
      }
    }
    return best;
  }

  /// Makes the steps as fine as one reader wants them. Unless it is depthwise, they go by the
  /// square root of each channel's range over its gain, which shares the spread evenly with the
  /// weights.
  void refine(Channels& steps, const Channels& least, const Group::Reader& reader,
              const Channels& gains) const {
    constexpr double kLeastShareOfGain = 1e-3;
    const double weakest = std::ranges::max(gains) * kLeastShareOfGain;
    if (weakest == 0) return;
    Channels wanted(gains.size());
    double fit = 0;
    for (size_t channel = 0; channel < wanted.size(); ++channel) {
      const int64_t origin = reader.origins[channel];
      if (origin == Group::kPadding) continue;
      wanted[channel] = is_depthwise(reader)
                            ? least[origin]
                            : std::sqrt(least[origin] / std::max(gains[channel], weakest));
      fit = std::max(fit, least[origin] / wanted[channel]);
    }
    for (size_t channel = 0; const int64_t origin : reader.origins) {
      const double step = wanted[channel++] * fit;
      if (origin != Group::kPadding) steps[origin] = std::min(steps[origin], step);
    }
  }

  const Group& group_;
  std::span<const Layer> layers_;
  std::vector<Interval> intervals_;
  /// The greatest of any reader.
  Channels gains_;
  std::vector<Channels> reader_gains_;
  bool reads_one_pixel_ = false;
};

}  // namespace

std::vector<float> Ranges::steps_for(const Group::Reader& reader) const {
  const float finest = std::ranges::min(steps);
  std::vector<float> own;
  own.reserve(reader.origins.size());
  for (const int64_t origin : reader.origins) {
    own.push_back(origin == Group::kPadding ? finest : steps[origin]);
  }
  return own;
}

Ranges choose_ranges(const Group& group, std::span<const Layer> layers,
                     std::span<const LayerStatistics> statistics) {
  return Chooser(group, layers, statistics).choose();
}

}  // namespace dwell::quantizer
