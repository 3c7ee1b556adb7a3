#include "cpu/conv/winograd_plain.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/nn/conv.h"

namespace dwell::cpu::winograd {
namespace {

constexpr int kSide = 3;
constexpr int kTaps = kSide * kSide;
constexpr int kWindows = kOutputs * kOutputs;
constexpr int64_t kFloatBytes = sizeof(float);
constexpr int64_t kWidestVector = 16;

/// The most energy in a tile, over that of its faintest pixel. It lets one pixel be 32 times as
/// large as the others, whose outputs then stay within about 2e-5. A trained ResNet's tiles pass.
constexpr float kMostContrast = 32 * 32;

/// Writes [channel][tap][window].
void gather_windows(const InputTile& tile, float* windows) {
  const int begin = std::max(0, -tile.first_column);
  const int end = std::min(kInputs, tile.width - tile.first_column);
  float plane[kInputs][kInputs] = {};
  for (int channel = 0; channel < tile.channels; ++channel) {
    for (int y = 0; y < kInputs; ++y) {
      const Line& line = tile.lines[y];
      for (int x = begin; line.data != nullptr && x < end; ++x) {
        const std::byte* pixel = line.data + ((tile.first_column + x) * line.pixel_pitch);
        plane[y][x] = reinterpret_cast<const float*>(pixel)[channel];
      }
    }
    for (int tap = 0; tap < kTaps; ++tap) {
      for (int y = 0; y < kOutputs; ++y) {
        windows = std::copy_n(&plane[y + (tap / kSide)][tap % kSide], kOutputs, windows);
      }
    }
  }
}

}  // namespace

Tensor channel_scales(const Node& conv, Slab& slab) {
  const Filter filter(conv);
  const Shape& shape = conv.inputs[Conv::kWeights]->shape;
  std::vector<float> largest(shape[1] * kTaps);
  for (int64_t output = 0; output < shape[0]; ++output) {
    std::transform(largest.begin(), largest.end(), filter.floats(output), largest.begin(),
                   [](float most, float weight) { return std::max(most, std::abs(weight)); });
  }
  const float overall = std::max(std::ranges::max(largest), std::numeric_limits<float>::min());
  Tensor packed = slab.allocate({shape[1] * kFloatBytes});
  for (int64_t channel = 0; channel < shape[1]; ++channel) {
    static_cast<float*>(packed.data())[channel] =
        std::ranges::max(std::span(largest).subspan(channel * kTaps, kTaps)) / overall;
  }
  return packed;
}

bool is_even(const InputTile& tile, std::span<const float* const, kInputs> energies) {
  const int begin = std::max(0, tile.first_column);
  const int end = std::min(tile.first_column + kInputs, tile.width);
  float total = 0;
  float least = INFINITY;
  for (const float* row : energies) {
    float row_total = 0;
    float row_least = INFINITY;
    for (int x = begin; row != nullptr && x < end; ++x) {
      row_total += row[x];
      row_least = std::min(row_least, row[x]);
    }
    total += row_total;
    least = std::min(least, row_least);
  }
  return std::isfinite(total) && total <= kMostContrast * least;
}

PlainTiles::PlainTiles(const Node& conv, const ProductRoutines& product, const Routines& routines)
    : filter_(conv),
      routines_(routines),
      terms_(conv.inputs[Conv::kWeights]->shape[1] * kTaps),
      filters_(conv.inputs[Conv::kWeights]->shape[0]),
      product_(product, {terms_, kWindows}, {kWindows, 1}) {}

// It holds the packed windows, the windows, each filter's results, and one pixel's.
int64_t PlainTiles::scratch_bytes() const {
  return product_.packed_bytes() +
         (kFloatBytes * (((terms_ + filters_) * kWindows) + round_up(filters_, kWidestVector)));
}

void PlainTiles::compute(const InputTile& input, int64_t first_channel, const OutputTile& output,
                         std::byte* scratch) const {
  auto* const windows = reinterpret_cast<float*>(scratch + product_.packed_bytes());
  float* const results = windows + (terms_ * kWindows);
  float* const pixel = results + (filters_ * kWindows);
  const int channels = output.finishes[0].channels;
  gather_windows(input, windows);
  product_.pack(reinterpret_cast<const std::byte*>(windows), scratch);
  auto* const weights = const_cast<float*>(filter_.floats(first_channel));
  product_.multiply({reinterpret_cast<std::byte*>(weights), terms_ * kFloatBytes}, channels,
                    scratch, {reinterpret_cast<std::byte*>(results), kWindows * kFloatBytes});
  for (int y = 0; y < output.rows; ++y) {
    for (int x = 0; x < output.columns; ++x) {
      for (int64_t index = 0; index < channels; ++index) {
        pixel[index] = results[(index * kWindows) + (y * kOutputs) + x] +
                       filter_.float_bias(first_channel + index);
      }
      routines_.finish_pixel(pixel, output.finishes[y], x);
    }
  }
}

}  // namespace dwell::cpu::winograd
