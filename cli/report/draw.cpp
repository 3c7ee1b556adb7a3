#include "report/draw.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "report/font.h"
#include "report/terminal.h"

namespace dwell::cli {
namespace {

using Colour = std::array<uint8_t, 3>;

/// Hues a golden angle apart, so that classes with near numbers look different.
Colour colour_of(int64_t index) {
  const double hue = std::fmod(0.3819660113 * static_cast<double>(index), 1);
  const auto level = [&](double shift) {
    const double ramp = std::abs(std::fmod(6 * hue + shift, 6) - 3) - 1;
    return static_cast<uint8_t>(255 * std::clamp(ramp, 0.0, 1.0));
  };
  return {level(0), level(4), level(2)};
}

Colour ink_on(const Colour& paper) {
  const bool is_light = 3 * paper[0] + 6 * paper[1] + paper[2] > 10 * 128;
  return is_light ? Colour{0, 0, 0} : Colour{255, 255, 255};
}

class Painter {
 public:
  explicit Painter(Image& photo)
      : photo_(photo), thickness_(2 + std::min(photo.width, photo.height) / 400) {}

  void tint(const ClassMap& map) {
    const int64_t width = map.classes.shape()[1];
    Colour colour{};
    int32_t last = 0;
    for (int64_t place = 0; const int32_t index : map.classes.elements<int32_t>()) {
      if (index != last) colour = colour_of(last = index);
      if (index > 0) blend(map.left + place % width, map.top + place / width, colour, kHalf);
      ++place;
    }
  }

  void tint(const Mask& mask, const Colour& colour) {
    const int64_t width = mask.pixels.shape()[1];
    for (int64_t place = 0; const uint8_t is_set : mask.pixels.elements<uint8_t>()) {
      if (is_set != 0) blend(mask.left + place % width, mask.top + place / width, colour, kHalf);
      ++place;
    }
  }

  void outline(const Corners& corners, const Colour& colour) {
    const auto edge = [&](size_t index) { return std::lround(corners[index]); };
    const int64_t wide = std::min<int64_t>(thickness_, edge(2) - edge(0));
    const int64_t high = std::min<int64_t>(thickness_, edge(3) - edge(1));
    fill(edge(0), edge(1), edge(2), edge(1) + high, colour);
    fill(edge(0), edge(3) - high, edge(2), edge(3), colour);
    fill(edge(0), edge(1), edge(0) + wide, edge(3), colour);
    fill(edge(2) - wide, edge(1), edge(2), edge(3), colour);
  }

  /// `bounds` enclose as much of it as the photo shows.
  void outline(const RotatedBox& box, const Corners& bounds, const Colour& colour) {
    const double cos = std::cos(box.angle);
    const double sin = std::sin(box.angle);
    for (auto y = static_cast<int64_t>(bounds[1]); y < bounds[3]; ++y) {
      for (auto x = static_cast<int64_t>(bounds[0]); x < bounds[2]; ++x) {
        const double dx = x + 0.5 - box.x;
        const double dy = y + 0.5 - box.y;
        const double depth = std::min(box.width / 2 - std::abs(dx * cos + dy * sin),
                                      box.height / 2 - std::abs(dy * cos - dx * sin));
        if (depth >= 0 && depth < thickness_) blend(x, y, colour, kOpaque);
      }
    }
  }

  void dot(const Keypoint& point, const Colour& colour) {
    const int64_t radius = thickness_ + 1;
    for (int64_t dy = -radius; dy <= radius; ++dy) {
      for (int64_t dx = -radius; dx <= radius; ++dx) {
        if (dx * dx + dy * dy > radius * radius) continue;
        blend(std::lround(point.x) + dx, std::lround(point.y) + dy, colour, kOpaque);
      }
    }
  }

  /// Above the box's top left corner, or inside it where the photo ends.
  void caption(const Detection& box, const Colour& colour) {
    constexpr size_t kLongestName = 60;
    const std::string name =
        box.label ? clipped(*box.label, kLongestName) : std::to_string(box.index);
    const Lettering line =
        set_line(name + " " + fixed(box.score, 2), static_cast<int>(6 * thickness_ + 2));
    const int64_t left = std::max<int64_t>(
        std::min<int64_t>(std::lround(box.corners[0]), photo_.width - line.width), 0);
    int64_t top = std::lround(box.corners[1]);
    if (top >= line.height) top -= line.height;
    fill(left, top, left + line.width, top + line.height, colour);
    for (int64_t place = 0; const uint8_t covered : line.coverage) {
      blend(left + place % line.width, top + place / line.width, ink_on(colour), covered);
      ++place;
    }
  }

 private:
  static constexpr int kOpaque = 255;
  static constexpr int kHalf = 128;

  void blend(int64_t x, int64_t y, const Colour& colour, int opacity) {
    if (x < 0 || y < 0 || x >= photo_.width || y >= photo_.height) return;
    for (uint8_t* channel = photo_.at(x, y); const uint8_t level : colour) {
      *channel = static_cast<uint8_t>((*channel * (kOpaque - opacity) + level * opacity) / kOpaque);
      ++channel;
    }
  }

  void fill(int64_t left, int64_t top, int64_t right, int64_t bottom, const Colour& colour) {
    for (int64_t y = top; y < bottom; ++y) {
      for (int64_t x = left; x < right; ++x) blend(x, y, colour, kOpaque);
    }
  }

  Image& photo_;
  int64_t thickness_;
};

}  // namespace

void draw(Image& photo, const Answer& answer) {
  constexpr double kVisibleKeypoint = 0.5;
  Painter painter(photo);
  if (answer.class_map) painter.tint(*answer.class_map);
  if (!answer.boxes) return;
  // The best box comes last, and all text after all else, so that nothing hides them.
  const auto boxes = std::views::reverse(*answer.boxes);
  for (const Detection& box : boxes) {
    if (box.mask) painter.tint(*box.mask, colour_of(box.index));
  }
  for (const Detection& box : boxes) {
    const Colour colour = colour_of(box.index);
    box.rotated ? painter.outline(*box.rotated, box.corners, colour)
                : painter.outline(box.corners, colour);
    for (int64_t number = 0; const Keypoint& point : box.keypoints) {
      if (point.score >= kVisibleKeypoint) painter.dot(point, colour_of(number));
      ++number;
    }
  }
  for (const Detection& box : boxes) painter.caption(box, colour_of(box.index));
}

}  // namespace dwell::cli
