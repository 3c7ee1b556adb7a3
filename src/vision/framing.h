// Where a frame lies in a model's input.
#pragma once

#include <cstdint>
#include <string>

#include "dwell/model.h"

namespace dwell {

/// Throws `InputError` if `what` has over 2^28 pixels, or a side of over 2^20. The scratch space of
/// resizing grows with a side, and its sums of weights would overflow beyond 2^23.
void check_image_size(const std::string& what, int64_t width, int64_t height);

/// One axis of an input. The frame is resized to `resized`, and starts at `offset`, which is
/// negative if it is cropped.
struct Side {
  /// From a share of the input to the frame's pixels, within the frame.
  double to_frame(double share) const;
  double from_frame(double pixels) const;

  /// Its index in the input's shape.
  size_t axis = 0;
  int64_t size = 0;
  int64_t frame_size = 0;
  int64_t resized = 0;
  int64_t offset = 0;
};

struct Framing {
  /// Throws `InputError` unless `input` takes one image, `fit` names a way to place it, and both
  /// images pass `check_image_size`.
  Framing(const TensorInfo& input, int64_t frame_height, int64_t frame_width,
          const std::string& fit);

  Shape shape;
  size_t channel_axis = 0;
  Side down;
  Side across;
};

}  // namespace dwell
