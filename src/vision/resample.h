// Resizes a frame and converts its pixels in one pass. Rows are filtered a strip at a time into a
// small ring, and each row of the result is blended from that ring and looked up in a table. As in
// Pillow, whose bytes this gives, pixels are rounded between the two axes. YUV becomes RGB as it is
// fetched, so the result is that of converting the whole frame first.
#pragma once

#include <array>
#include <cstddef>

#include "dwell/tensor.h"
#include "vision/pixels.h"
#include "vision/taps.h"

namespace dwell::vision {

/// Where the resized pixels go.
struct Canvas {
  /// [channels, 256]: what to store for each level of red, green and blue, or of grey.
  Tensor table;
  /// The rule of a float32 table, which is faster to compute than to look up.
  std::array<float, 3> means{};
  std::array<float, 3> deviations{};
  /// The first element of each of those channels.
  std::array<std::byte*, 3> origins{};
  /// In elements.
  int64_t row_pitch = 0;
  int64_t pixel_pitch = 0;
};

void resample(Pixels pixels, FrameFilter filter, Scaling down, Scaling across, Canvas canvas);

/// `colour` has red, or grey, in its lowest byte.
void paint(const Canvas& canvas, int32_t colour, int64_t height, int64_t width);

}  // namespace dwell::vision
