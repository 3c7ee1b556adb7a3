#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "dwell/frame.h"
#include "dwell/tensor.h"

namespace dwell {

struct ClassScore {
  int64_t index = 0;
  std::optional<std::string> label;
  double score = 0;
};

struct RotatedBox {
  /// The centre.
  double x = 0;
  double y = 0;
  double width = 0;
  double height = 0;
  /// Of the width's direction, in radians, clockwise on the screen.
  double angle = 0;
};

struct Keypoint {
  double x = 0;
  double y = 0;
  /// 1 if the model gives none.
  double score = 1;
};

/// An object's pixels within its box.
struct Mask {
  int64_t left = 0;
  int64_t top = 0;
  /// Booleans, [height, width].
  Tensor pixels;
};

struct Detection : ClassScore {
  /// Upright, and within the frame. They enclose a rotated box.
  Corners corners{};
  std::optional<RotatedBox> rotated;
  std::vector<Keypoint> keypoints;
  std::optional<Mask> mask;
};

/// A class for each pixel of a frame or a region.
struct ClassMap {
  int64_t left = 0;
  int64_t top = 0;
  /// int32, [height, width]. It is -1 where a crop kept the model from looking.
  Tensor classes;
  /// The classes that occur, each scored by its share of the pixels, the largest first.
  std::vector<ClassScore> shares;
};

/// What a model makes of a frame or a region. Places are always in the whole frame's pixels.
struct Answer {
  /// The one that read the outputs.
  std::string decoder;
  /// A classifier's best classes, with the model's own scores.
  std::vector<ClassScore> top;
  /// A detector's objects, the best first.
  std::optional<std::vector<Detection>> boxes;
  std::optional<ClassMap> class_map;
  /// float32, [length].
  std::optional<Tensor> embedding;
  /// The model's own, for this one image.
  std::vector<Tensor> outputs;
};

}  // namespace dwell
