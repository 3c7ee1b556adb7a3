#include "vision/framing.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <ranges>
#include <tuple>

#include "base/errors.h"
#include "graph/shape.h"

namespace dwell {
namespace {

bool is_named(const Dimension& dimension) { return std::holds_alternative<std::string>(dimension); }

/// No file format says where the channels are, so the axis of size 3, or else 1, decides.
std::optional<size_t> find_channel_axis(const std::vector<Dimension>& shape) {
  const bool is_one = shape.size() == 4 && (shape[0] == Dimension(1) || is_named(shape[0]));
  if (shape.size() != 3 && !is_one) return std::nullopt;
  for (const int channels : {3, 1}) {
    for (const size_t axis : {shape.size() - 3, shape.size() - 1}) {
      if (shape[axis] == Dimension(channels)) return axis;
    }
  }
  return std::nullopt;
}

/// The first pixel and the number of them.
std::pair<int64_t, int64_t> pixels_between(double low, double high, int64_t size) {
  const auto first = static_cast<int64_t>(std::clamp<double>(std::floor(low), 0, size - 1));
  const auto end = static_cast<int64_t>(std::clamp<double>(std::ceil(high), first + 1, size));
  return {first, end - first};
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

bool takes_image(const TensorInfo& input) { return find_channel_axis(input.shape).has_value(); }

TensorInfo one_image_of(TensorInfo input) {
  if (input.shape.size() == 4 && !is_named(input.shape[0]) && input.shape[0] > Dimension(1)) {
    input.shape[0] = 1;
  }
  return input;
}

bool has_free_sides(const TensorInfo& input) {
  return std::ranges::any_of(std::views::reverse(input.shape) | std::views::take(3), is_named);
}

TensorInfo with_size(TensorInfo input, std::span<const int64_t> size) {
  if (size.empty()) return input;
  require<InputError>(size.size() == 2, "size takes a height and a width");
  check_image_size("the size", size[1], size[0]);
  const Framing framing(input, {size[0], size[1]}, "stretch");
  for (const Side& side : {framing.down, framing.across}) {
    Dimension& dimension = input.shape[side.axis];
    require<InputError>(is_named(dimension) || side.size == side.frame_size, "input '", input.name,
                        "' has a fixed side of ", side.size, ", so its size cannot be ", size[0],
                        "x", size[1]);
    dimension = side.frame_size;
  }
  require<InputError>(find_channel_axis(input.shape) == framing.channel_axis, "a size of ", size[0],
                      "x", size[1], " would pass for the channels of input '", input.name, "'");
  return input;
}

Crop::Crop(const Frame& frame, const Corners& region) {
  const auto [x0, y0, x1, y1] = region;
  check_image_size("the frame", frame.width, frame.height);
  require<InputError>(x0 <= x1 && y0 <= y1, "a region is left, top, right and bottom, not (", x0,
                      ", ", y0, ", ", x1, ", ", y1, ")");
  require<InputError>(x1 >= 0 && y1 >= 0 && x0 <= frame.width && y0 <= frame.height, "the region (",
                      x0, ", ", y0, ", ", x1, ", ", y1, ") lies outside the frame of ", frame.width,
                      "x", frame.height, " pixels");
  std::tie(top, height) = pixels_between(y0, y1, frame.height);
  std::tie(left, width) = pixels_between(x0, x1, frame.width);
}

double Side::to_visible(double pixels) const {
  // Unlike a clamp, these leave no NaN.
  const double within_input = std::fmin(std::fmax(pixels, 0), size);
  return std::clamp<double>(to_frame(within_input), origin, origin + frame_size);
}

Framing::Framing(const TensorInfo& input, const Crop& crop, const std::string& fit)
    : down{.origin = crop.top, .frame_size = crop.height},
      across{.origin = crop.left, .frame_size = crop.width} {
  check_image_size("the frame", crop.width, crop.height);
  require<InputError>(fit == "stretch" || fit == "crop" || fit == "letterbox" || fit == "corner",
                      "unknown fit '", fit,
                      "'; expected 'stretch', 'crop', 'letterbox' or 'corner'");
  for (const Dimension& dimension : input.shape) {
    const int64_t* size = std::get_if<int64_t>(&dimension);
    require<InputError>(size == nullptr || *size > 0, "input '", input.name, "' is empty");
    shape.push_back(size != nullptr ? *size : kFirstSymbol);
  }
  const std::optional<size_t> channels = find_channel_axis(input.shape);
  if (!channels) {
    fail<InputError>("input '", input.name, "' has the shape ", to_string(shape),
                     ", which is not that of one image");
  }
  channel_axis = *channels;
  down.axis = shape.size() - (channel_axis == shape.size() - 1 ? 3 : 2);
  across.axis = down.axis + 1;
  if (shape.size() == 4) shape[0] = 1;

  int64_t& height = shape[down.axis];
  int64_t& width = shape[across.axis];
  const bool keeps_proportions = is_free(height) || is_free(width);
  if (is_free(height)) height = zoomed(crop.height, is_free(width) ? 1 : ratio(width, crop.width));
  if (is_free(width)) width = zoomed(crop.width, ratio(height, crop.height));
  check_image_size("input '" + input.name + "'", width, height);
  down.size = down.resized = height;
  across.size = across.resized = width;
  if (fit == "stretch" || keeps_proportions) return;

  const auto [least, most] = std::minmax({ratio(height, crop.height), ratio(width, crop.width)});
  down.resized = zoomed(crop.height, fit == "crop" ? most : least);
  across.resized = zoomed(crop.width, fit == "crop" ? most : least);
  if (fit == "corner") return;
  down.offset = (height - down.resized) / 2;
  across.offset = (width - across.resized) / 2;
}

Shape Framing::batch_shape(int64_t images) const {
  Shape batch = {images};
  batch.insert(batch.end(), shape.end() - 3, shape.end());
  return batch;
}

std::optional<Framing> framing_of_array(const Shape& shape) {
  const TensorInfo array{.shape = {shape.begin(), shape.end()}};
  if (!takes_image(array) || element_count(shape) == 0) return std::nullopt;
  const Framing sides(array);
  return Framing(array, {sides.down.size, sides.across.size}, "stretch");
}

}  // namespace dwell
