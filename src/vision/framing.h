// Where a frame lies in a model's input.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "dwell/frame.h"
#include "dwell/model.h"

namespace dwell {

/// Throws `InputError` if `what` has over 2^28 pixels, or a side of over 2^20. The scratch space of
/// resizing grows with a side, and its sums of weights would overflow beyond 2^23.
void check_image_size(const std::string& what, int64_t width, int64_t height);

/// Whether the input's shape is that of one image.
bool takes_image(const TensorInfo& input);
/// With a batch of 1 in place of a larger, fixed one.
TensorInfo one_image_of(TensorInfo input);
bool has_free_sides(const TensorInfo& input);
/// With its free sides set to `size`, which is empty, or a height and a width.
TensorInfo with_size(TensorInfo input, std::span<const int64_t> size);

/// Whole pixels of a frame.
struct Crop {
  explicit Crop(const Frame& frame) : height(frame.height), width(frame.width) {}
  /// Those that the region touches, and at least one. Throws `InputError` if it lies outside.
  Crop(const Frame& frame, const Corners& region);
  Crop(int64_t rows, int64_t columns) : height(rows), width(columns) {}

  int64_t top = 0;
  int64_t left = 0;
  int64_t height = 0;
  int64_t width = 0;
};

/// One axis of an input. The `frame_size` pixels from `origin` on are resized to `resized`, and
/// start at `offset`, which is negative if they are cropped.
struct Side {
  /// From the input's pixels to the frame's.
  double to_frame(double pixels) const { return origin + (pixels - offset) * zoom_back(); }
  /// The same, held to what the input shows of the frame.
  double to_visible(double pixels) const;
  double from_frame(double pixels) const { return offset + (pixels - origin) / zoom_back(); }
  double zoom_back() const { return static_cast<double>(frame_size) / resized; }
  /// The input's pixels ahead of the frame, and those that show it.
  int64_t bar() const { return offset > 0 ? offset : 0; }
  int64_t shown() const { return resized < size ? resized : size; }

  /// Its index in the input's shape.
  size_t axis = 0;
  int64_t size = 0;
  int64_t origin = 0;
  int64_t frame_size = 0;
  int64_t resized = 0;
  int64_t offset = 0;
};

struct Framing {
  /// Throws `InputError` unless `input` takes one image, `fit` names a way to place it, and both
  /// images pass `check_image_size`.
  Framing(const TensorInfo& input, const Crop& crop, const std::string& fit);
  /// Without a frame, for the input's axes and its fixed sizes.
  explicit Framing(const TensorInfo& input) : Framing(input, {1, 1}, "stretch") {}

  bool is_planar() const { return channel_axis < down.axis; }
  /// The shape for so many images.
  Shape batch_shape(int64_t images) const;

  Shape shape;
  size_t channel_axis = 0;
  Side down;
  Side across;
};

/// For an array that is one image already, and so its own frame. Nothing for any other.
std::optional<Framing> framing_of_array(const Shape& shape);

}  // namespace dwell
