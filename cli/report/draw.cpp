#include "report/draw.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace dwell::cli {
namespace {

using Colour = std::array<uint8_t, 3>;

/// Hues a golden angle apart, so that classes with near numbers look different.
Colour colour_of(size_t index) {
  const double hue = std::fmod(0.3819660113 * static_cast<double>(index), 1);
  const auto level = [&](double shift) {
    const double ramp = std::abs(std::fmod(6 * hue + shift, 6) - 3) - 1;
    return static_cast<uint8_t>(255 * std::clamp(ramp, 0.0, 1.0));
  };
  return {level(0), level(4), level(2)};
}

/// The cell under each pixel of the photo along one side, or -1 where the model did not look.
std::vector<int64_t> cells_along(const Side& side, int64_t cells) {
  std::vector<int64_t> result(side.frame_size);
  for (int64_t pixel = 0; pixel < side.frame_size; ++pixel) {
    const double share = side.from_frame(static_cast<double>(pixel) + 0.5);
    result[pixel] = share < 0 || share >= 1 ? -1 : static_cast<int64_t>(share * cells);
  }
  return result;
}

}  // namespace

void draw_boxes(Image& photo, std::span<const Box> boxes) {
  const int64_t thickness = 2 + std::min(photo.width, photo.height) / 400;
  for (const Box& box : boxes) {
    const Colour colour = colour_of(box.kind.index);
    const auto [left, right] =
        std::minmax({std::lround(box.corners[0]), std::lround(box.corners[2])});
    const auto [top, bottom] =
        std::minmax({std::lround(box.corners[1]), std::lround(box.corners[3])});
    for (int64_t y = top; y < bottom; ++y) {
      const bool is_edge = std::min(y - top, bottom - 1 - y) < thickness;
      for (int64_t x = left; x < right; ++x) {
        if (!is_edge && x == left + thickness) x = std::max(x, right - thickness);
        std::ranges::copy(colour, photo.at(x, y));
      }
    }
  }
}

void draw_overlay(Image& photo, const ClassMap& map, const Framing& framing) {
  const std::vector<int64_t> rows = cells_along(framing.down, map.height);
  const std::vector<int64_t> columns = cells_along(framing.across, map.width);
  std::vector<Colour> colours(map.classes.size());
  std::ranges::transform(map.classes, colours.begin(), colour_of);
  for (int64_t y = 0; y < photo.height; ++y) {
    for (int64_t x = 0; x < photo.width; ++x) {
      const int64_t cell = rows[y] * map.width + columns[x];
      if (rows[y] < 0 || columns[x] < 0 || map.classes[cell] == 0) continue;
      for (uint8_t* channel = photo.at(x, y); const uint8_t level : colours[cell]) {
        *channel = static_cast<uint8_t>((*channel + level) / 2);
        ++channel;
      }
    }
  }
}

}  // namespace dwell::cli
