// Outputs that say what lies where in a photo. They are known by their shapes.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "report/draw.h"

namespace dwell::cli {

struct RealOutput {
  RealOutput(const Tensor& tensor, const TensorInfo& info);

  Shape shape;
  std::vector<double> values;
  /// Whether the elements are plain integers, which name classes and do not score them.
  bool holds_indices;
};

/// The confident boxes of DetectionOutput or of TFLite's detection post-process, the best first.
std::optional<std::vector<Box>> find_boxes(std::span<const RealOutput> outputs,
                                           const Framing& framing);

/// Whether the boxes are the post-process's, whose classes have no background.
bool is_post_process(std::span<const RealOutput> outputs, const Framing& framing);

/// From outputs that are plainly a mask, a class per pixel, or scores per pixel and class.
/// `is_labelled` says whether there are names for so many classes.
std::optional<ClassMap> find_class_map(std::span<const RealOutput> outputs, const Framing& framing,
                                       const std::function<bool(size_t)>& is_labelled);

}  // namespace dwell::cli
