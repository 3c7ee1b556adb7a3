#pragma once

#include <optional>

#include "dwell/preprocess.h"
#include "dwell/task.h"
#include "vision/decoders/decoder.h"
#include "vision/task/labels.h"

namespace dwell::vision {

/// A task's options, settled: the caller's, else the file's, else those of the decoder's family.
struct Recipe {
  /// `given_labels` takes the place of `options.labels`.
  Recipe(const Model& model, const TaskOptions& options,
         std::optional<Labels> given_labels = std::nullopt);

  /// The first input that is shaped like an image and has no tensor in the options.
  std::optional<size_t> image_input;
  PreprocessOptions pixels;
  /// What `pixels` would be without the caller's options.
  PreprocessOptions known_pixels;
  bool has_given_statistics = false;
  /// As in `FileHints`.
  int64_t stride = 0;

  /// The one that the caller names, or those that the file suggests.
  std::vector<const Decoder*> decoders;
  bool is_named = false;
  HeadFacts head;
  Labels labels;
  bool has_given_labels = false;
  std::optional<double> score;
  std::optional<double> overlap;
  size_t max_boxes = 0;
  size_t top = 0;
};

}  // namespace dwell::vision
