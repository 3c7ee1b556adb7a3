#include "quantize/statistics.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "base/errors.h"

namespace dwell::quantizer {
namespace {

constexpr int64_t kLargestBlock = 128;
constexpr int64_t kWindowsPerSample = 128;
constexpr int64_t kExamplesPerSample = 8;
constexpr int64_t kSamplesWithExamples = 48;

/// A tensor as [outer, channels, inner].
struct Planes {
  std::span<const float> values;
  int64_t channels;
  int64_t inner;

  Planes(const Tensor& tensor, const Operand& operand)
      : values(tensor.elements<float>()),
        channels(operand.channels),
        inner(operand.axis ? dense_pitches(tensor.shape())[*operand.axis] : std::ssize(values)) {
    require<InputError>(!operand.axis || tensor.shape()[*operand.axis] == channels, "the tensor '",
                        operand.tensor, "' is ", to_string(tensor.shape()),
                        ", but its layer takes ", channels, " channels");
  }
};

void widen(Extremes& extremes, const Planes& x, const Layer& layer) {
  // A sum of zeros shows a NaN or an infinity, without a branch for each element.
  float poison = 0;
  std::vector<float> lows(x.channels);
  std::vector<float> highs(x.channels);
  for (const float* next = x.values.data(); next != x.values.data() + x.values.size();) {
    for (int64_t channel = 0; channel < x.channels; ++channel, next += x.inner) {
      float low = lows[channel];
      float high = highs[channel];
      for (const float value : std::span(next, x.inner)) {
        low = std::min(low, value);
        high = std::max(high, value);
        poison += value * 0;
      }
      lows[channel] = low;
      highs[channel] = high;
    }
  }
  require<InputError>(poison == 0, "the float model gives node '", layer.name,
                      "' a NaN or an infinity");
  const auto add = [](Peaks& peaks, float peak) {
    peaks = {std::max(peaks.greatest, peak), peaks.sum + peak};
  };
  for (int64_t channel = 0; channel < x.channels; ++channel) {
    add(extremes.below[channel], -lows[channel]);
    add(extremes.above[channel], highs[channel]);
  }
  ++extremes.samples;
  extremes.elements += std::ssize(x.values) / x.channels;
}

/// Along each axis of a plane, at how many places a window can lie. Strides make no difference to
/// what it sees.
Shape window_places(const Filters& filters, std::span<const int64_t> plane) {
  Shape places(plane.begin(), plane.end());
  for (size_t axis = 0; !filters.is_padded && axis < places.size(); ++axis) {
    places[axis] = std::max<int64_t>(places[axis] - filters.reach(axis), 1);
  }
  return places;
}

/// Where each tap of the window with this number lies in the plane. -1 is padding.
std::vector<int64_t> tap_positions(const Filters& filters, std::span<const int64_t> plane,
                                   const Shape& places, int64_t window) {
  std::vector<int64_t> positions = {0};
  const Shape pitches = dense_pitches(places);
  for (size_t axis = 0; axis < plane.size(); ++axis) {
    const int64_t size = plane[axis];
    const int64_t reach = filters.reach(axis);
    const int64_t start =
        (window / pitches[axis] % places[axis]) - (filters.is_padded ? reach / 2 : 0);
    std::vector<int64_t> longer;
    for (const int64_t position : positions) {
      for (int64_t index = start; index <= start + reach; index += filters.dilations[axis]) {
        const bool is_inside = position >= 0 && index >= 0 && index < size;
        longer.push_back(is_inside ? (position * size) + index : -1);
      }
    }
    positions = std::move(longer);
  }
  return positions;
}

/// A row of terms for each of some windows: one at random from each equal share of them all.
std::vector<float> some_windows(const Tensor& tensor, const Layer& layer, uint64_t seed) {
  const Planes x(tensor, layer.operands[0]);
  if (x.values.empty()) return {};
  const auto plane = std::span(tensor.shape()).subspan(*layer.operands[0].axis + 1);
  const Shape places = window_places(*layer.filters, plane);
  const int64_t per_plane = element_count(places);
  const int64_t total = std::ssize(x.values) / (x.channels * x.inner) * per_plane;
  const int64_t count = std::min(total, kWindowsPerSample);
  std::mt19937_64 random(seed);
  std::vector<float> rows;
  for (int64_t share = 0; share < count; ++share) {
    const int64_t first = share * total / count;
    const int64_t end = (share + 1) * total / count;
    const int64_t window = first + static_cast<int64_t>(random() % (end - first));
    const std::vector<int64_t> taps = tap_positions(*layer.filters, plane, places, window);
    const float* channel = x.values.data() + (window / per_plane * x.channels * x.inner);
    for (int64_t index = 0; index < x.channels; ++index, channel += x.inner) {
      for (const int64_t tap : taps) rows.push_back(tap < 0 ? 0 : channel[tap]);
    }
  }
  return rows;
}

void accumulate(Moments& moments, std::span<const float> rows) {
  const int64_t terms = std::ssize(moments.sums);
  const int64_t count = std::ssize(rows) / terms;
  moments.windows += count;
  for (int64_t row = 0; row < count; ++row) {
    for (int64_t term = 0; term < terms; ++term) moments.sums[term] += rows[(row * terms) + term];
  }
  std::vector<float> partial;
  for (Moments::Block& block : moments.blocks) {
    partial.assign(block.products.size(), 0);
    for (int64_t row = 0; row < count; ++row) {
      const float* const x = &rows[(row * terms) + block.first];
      for (int64_t i = 0; i < block.size; ++i) {
        float* const sums = &partial[i * block.size];
        const float factor = x[i];
        if (factor == 0) continue;
        for (int64_t j = 0; j <= i; ++j) sums[j] += factor * x[j];
      }
    }
    std::ranges::transform(block.products, partial, block.products.begin(), std::plus());
  }
}

/// Each sample gives windows from other places.
void keep_examples(Moments& moments, std::span<const float> rows, int64_t taps, int64_t sample) {
  const int64_t terms = std::ssize(moments.sums);
  const int64_t count = std::ssize(rows) / terms;
  for (int64_t row = 0; row < count; row += ceil_div(count, kExamplesPerSample)) {
    const std::span window = rows.subspan((row + sample) % count * terms, terms);
    for (int64_t term = taps / 2; term < terms; term += taps)
      moments.examples.push_back(window[term]);
  }
}

LayerStatistics empty_statistics(const Layer& layer) {
  LayerStatistics statistics;
  for (const Operand& operand : layer.operands) {
    const std::vector<Peaks> zeros(operand.channels);
    statistics.extremes.push_back({zeros, zeros});
  }
  if (!layer.filters || layer.filters->is_transposed) return statistics;
  const int64_t length = layer.filters->length();
  statistics.moments.sums.resize(length * layer.filters->groups);
  const int64_t blocks = ceil_div(length, kLargestBlock);
  for (int64_t index = 0; index < blocks * layer.filters->groups; ++index) {
    const int64_t first = index * length / blocks;
    const int64_t size = ((index + 1) * length / blocks) - first;
    statistics.moments.blocks.push_back({first, size, std::vector<float>(size * size)});
  }
  return statistics;
}

std::vector<std::string> operands_of(std::span<const Layer> layers) {
  std::set<std::string_view> tensors;
  for (const Layer& layer : layers) {
    for (const Operand& operand : layer.operands) tensors.insert(operand.tensor);
  }
  return {tensors.begin(), tensors.end()};
}

}  // namespace

Calibrator::Calibrator(std::string_view file, std::span<const Layer> layers, const Workers& workers)
    : layers_(layers), workers_(workers), model_(workers.load(file, operands_of(layers))) {
  std::ranges::transform(layers, std::back_inserter(statistics_), empty_statistics);
}

void Calibrator::add(const Feed& sample) {
  const std::vector<Tensor> tensors = model_(sample);
  const auto values_of = [&](const Operand& operand) {
    const std::vector<TensorInfo>& sorted = model_.outputs();
    return tensors[std::ranges::lower_bound(sorted, operand.tensor, {}, &TensorInfo::name) -
                   sorted.begin()];
  };
  workers_.for_each(layers_.size(), [&](size_t index) {
    const Layer& layer = layers_[index];
    auto& [extremes, moments] = statistics_[index];
    for (size_t slot = 0; const Operand& operand : layer.operands) {
      widen(extremes[slot++], Planes(values_of(operand), operand), layer);
    }
    if (moments.blocks.empty()) return;
    const std::vector<float> rows =
        some_windows(values_of(layer.operands[0]), layer, moments.windows);
    accumulate(moments, rows);
    if (const int64_t number = extremes[0].samples; number <= kSamplesWithExamples) {
      keep_examples(moments, rows, layer.filters->taps(), number);
    }
  });
}

}  // namespace dwell::quantizer
