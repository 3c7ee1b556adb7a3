#include "vision/framing.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "graph/shape.h"

namespace dwell {
namespace {

/// No file format says where the channels are, so the axis of size 3, or else 1, decides.
size_t find_channel_axis(const Shape& shape, const std::string& name) {
  if (shape.size() == 3 || (shape.size() == 4 && (shape[0] == 1 || is_free(shape[0])))) {
    for (const int channels : {3, 1}) {
      for (const size_t axis : {shape.size() - 3, shape.size() - 1}) {
        if (shape[axis] == channels) return axis;
      }
    }
  }
  fail<InputError>("input '", name, "' has the shape ", to_string(shape),
                   ", which is not that of one image");
}

double ratio(int64_t a, int64_t b) { return static_cast<double>(a) / static_cast<double>(b); }

int64_t zoomed(int64_t size, double zoom) {
  return std::llround(std::clamp(static_cast<double>(size) * zoom, 1.0, 0x1p62));
}

}  // namespace

void check_image_size(const std::string& what, int64_t width, int64_t height) {
  constexpr int64_t kLongestSide = int64_t{1} << 20;
  constexpr int64_t kMostPixels = int64_t{1} << 28;
  require<InputError>(width > 0 && height > 0, what, " is empty");
  require<InputError>(std::max(width, height) <= kLongestSide && width * height <= kMostPixels,
                      what, " has ", width, "x", height, " pixels, but the limit is ", kMostPixels,
                      " in all and ", kLongestSide, " on a side");
}

double Side::to_frame(double share) const {
  return std::clamp((share * size - offset) / resized, 0.0, 1.0) * frame_size;
}

double Side::from_frame(double pixels) const {
  return (pixels * ratio(resized, frame_size) + offset) / size;
}

Framing::Framing(const TensorInfo& input, int64_t frame_height, int64_t frame_width,
                 const std::string& fit)
    : down{.frame_size = frame_height}, across{.frame_size = frame_width} {
  check_image_size("the frame", frame_width, frame_height);
  require<InputError>(fit == "stretch" || fit == "crop" || fit == "letterbox", "unknown fit '", fit,
                      "'; expected 'stretch', 'crop' or 'letterbox'");
  for (const Dimension& dimension : input.shape) {
    const int64_t* size = std::get_if<int64_t>(&dimension);
    require<InputError>(size == nullptr || *size > 0, "input '", input.name, "' is empty");
    shape.push_back(size != nullptr ? *size : kFirstSymbol);
  }
  channel_axis = find_channel_axis(shape, input.name);
  down.axis = shape.size() - (channel_axis == shape.size() - 1 ? 3 : 2);
  across.axis = down.axis + 1;
  if (shape.size() == 4) shape[0] = 1;

  int64_t& height = shape[down.axis];
  int64_t& width = shape[across.axis];
  const bool keeps_proportions = is_free(height) || is_free(width);
  if (is_free(height))
    height = zoomed(frame_height, is_free(width) ? 1 : ratio(width, frame_width));
  if (is_free(width)) width = zoomed(frame_width, ratio(height, frame_height));
  check_image_size("input '" + input.name + "'", width, height);
  down.size = down.resized = height;
  across.size = across.resized = width;
  if (fit == "stretch" || keeps_proportions) return;

  const auto [least, most] = std::minmax({ratio(height, frame_height), ratio(width, frame_width)});
  down.resized = zoomed(frame_height, fit == "crop" ? most : least);
  across.resized = zoomed(frame_width, fit == "crop" ? most : least);
  down.offset = (height - down.resized) / 2;
  across.offset = (width - across.resized) / 2;
}

}  // namespace dwell
