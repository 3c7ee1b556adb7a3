#pragma once

#include <string>
#include <vector>

#include "dwell/task.h"
#include "vision/decoders/decoder.h"

namespace dwell::vision {

/// What a model's file says about its task.
struct FileHints {
  /// Its decoder is the first of these that fits the outputs.
  std::vector<const Decoder*> decoders;
  /// Only those that it sets. The labels are exact, if `head.classes` is set.
  TaskOptions options;
  HeadFacts head;
  /// If set, a frame is shrunk to fit `options.size`, and padded only to multiples of this.
  int64_t stride = 0;
};

/// Whether its only output is a row for each image.
bool is_shaped_like_classifier(const Model& model);

/// Reads Ultralytics' description in any of its homes, and the `model_info` of an IR. Throws
/// `ModelError` if either is damaged.
FileHints read_hints(const Model& model, const Metadata& metadata, const TensorInfo& image_input);

}  // namespace dwell::vision
