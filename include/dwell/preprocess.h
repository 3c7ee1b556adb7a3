#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "dwell/model.h"

namespace dwell {

/// 8-bit pixels that the caller keeps alive. Strides are in bytes, and may be negative: a BGR frame
/// has `pixels` at its first red byte, and a `channel_stride` of -1.
struct Frame {
  const uint8_t* pixels = nullptr;
  int64_t height = 0;
  int64_t width = 0;
  /// 1 for grey, 3 for RGB, or 4 for RGB and a channel that is ignored.
  int64_t channels = 3;
  int64_t pixel_stride = channels;
  int64_t row_stride = width * pixel_stride;
  int64_t channel_stride = 1;
};

struct PreprocessOptions {
  /// "stretch", "crop" to the centre, or "letterbox" between black bars.
  std::string fit = "stretch";
  /// Whose bilinear filter: "pillow", which smooths as it shrinks, or "opencv", which does not.
  std::string filter = "pillow";
  /// No value, one for all channels, or one per channel of the model. They are for pixels of 0 to
  /// 255, and statistics for pixels of 0 to 1 are refused.
  std::vector<double> mean;
  std::vector<double> std;
  /// Whether the model takes blue, green, red.
  bool bgr = false;
};

/// Resizes `frame` for a model's input, and stores (pixel - mean) / std in that input's layout,
/// type and quantization. With neither `mean` nor `std`, an 8-bit input takes the pixels over its
/// whole range. A free side follows the frame. It makes one pass, on the calling thread.
Tensor preprocess(const Frame& frame, const TensorInfo& target,
                  const PreprocessOptions& options = {});

}  // namespace dwell
