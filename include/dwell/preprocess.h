#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "dwell/frame.h"
#include "dwell/model.h"

namespace dwell {

struct PreprocessOptions {
  /// "stretch", "crop" to the centre, "letterbox" between bars, or "corner", which has the frame at
  /// the top left and a bar beside or below it.
  std::string fit = "stretch";
  /// Whose bilinear filter: "pillow", which smooths as it shrinks, or "opencv", which does not.
  std::string filter = "pillow";
  /// No value, one for all channels, or one per channel of the model. They are for pixels of 0 to
  /// 255, and statistics for pixels of 0 to 1 are refused.
  std::vector<double> mean;
  std::vector<double> std;
  /// Whether the model takes blue, green, red.
  bool bgr = false;
  /// The colour of the bars: a grey level, or red, green and blue. Black by default.
  std::vector<int> pad;
  /// The height and width for an input with free sides.
  std::vector<int64_t> size;
  /// Parts of the frame, each of which becomes one image of a batch. A region grows to whole
  /// pixels, and is cut off at the frame's edges.
  std::optional<std::vector<Corners>> regions;
  /// A tensor in the host's memory to fill and return. It must have the result's type and shape.
  std::optional<Tensor> out;
};

/// Resizes `frame` for a model's input, and stores (pixel - mean) / std in that input's layout,
/// type and quantization. With neither `mean` nor `std`, an 8-bit input takes the pixels over its
/// whole range. A free side follows the frame. It makes one pass, on the calling thread.
Tensor preprocess(const Frame& frame, const TensorInfo& target,
                  const PreprocessOptions& options = {});

/// One of the model's inputs, as a target for frames of this size: if the network cannot take the
/// size, the free sides are fixed at the nearest that it can. This plans the model, so ask once.
TensorInfo sized_input(const Model& model, const TensorInfo& input, int64_t height, int64_t width);

}  // namespace dwell
