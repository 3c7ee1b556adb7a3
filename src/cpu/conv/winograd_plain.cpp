#include "cpu/conv/winograd_plain.h"

#include <algorithm>
#include <limits>
#include <numeric>

namespace dwell::cpu::winograd {
namespace {

constexpr int kSide = 3;
constexpr int kTaps = kSide * kSide;

/// Copies what one output reads, in the order of a filter's weights. Stops at a NaN, which settles
/// every sum, so that an image full of them costs little.
bool gather_numbers(const InputTile& tile, int y, int x, float* window) {
  for (int tap = 0; tap < kTaps; ++tap) {
    const Line& line = tile.lines[y + (tap / kSide)];
    const int column = tile.first_column + x + (tap % kSide);
    const bool is_inside = line.data != nullptr && column >= 0 && column < tile.width;
    const auto* pixel =
        is_inside ? reinterpret_cast<const float*>(line.data + (column * line.pixel_pitch))
                  : nullptr;
    for (int64_t channel = 0; channel < tile.channels; ++channel) {
      const float element = is_inside ? pixel[channel] : 0;
      if (std::isnan(element)) return false;
      window[(channel * kTaps) + tap] = element;
    }
  }
  return true;
}

}  // namespace

void sum_plainly(const InputTile& input, const Filter& filter, int64_t first_channel,
                 const OutputTile& output, const Routines& routines, float* window, float* sums) {
  const float* const window_end = window + (int64_t{input.channels} * kTaps);
  const int channels = output.finishes[0].channels;
  for (int y = 0; y < output.rows; ++y) {
    for (int x = 0; x < output.columns; ++x) {
      if (gather_numbers(input, y, x, window)) {
        for (int index = 0; index < channels; ++index) {
          const int64_t channel = first_channel + index;
          sums[index] = std::transform_reduce<const float*>(
              window, window_end, filter.floats(channel), filter.float_bias(channel));
        }
      } else {
        std::fill_n(sums, channels, std::numeric_limits<float>::quiet_NaN());
      }
      routines.finish_pixel(sums, output.finishes[y], x);
    }
  }
}

}  // namespace dwell::cpu::winograd
