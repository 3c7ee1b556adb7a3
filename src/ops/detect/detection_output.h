#pragma once

#include "ops/detect/prior_boxes.h"
#include "ops/op.h"

namespace dwell {

/// Decodes boxes, and suppresses those that overlap a better one of their class. Inputs: offsets
/// [N, priors * (1 or classes) * 4], scores [N, priors * classes] and priors [1 or N, 1 or 2, ...].
///
/// The output is [1, 1, rows, 7]. A row is (image, class, score, x1, y1, x2, y2), in the order of
/// image, class and falling score. If rows are left over, the first has image -1 and the rest is 0.
struct DetectionOutput final : Op {
  /// Offsets move a box's centre and scale its size, or else they move its corners.
  bool centre_size = false;
  bool boxes_per_class = false;
  /// Otherwise the offsets include them already.
  bool uses_variances = true;
  /// Otherwise a prior is five numbers: one that is skipped, and corners in pixels of `image`.
  bool normalized = true;
  PriorBoxes::Size image = {1, 1};
  int64_t background = 0;
  float score_threshold = 0;
  float overlap_threshold = 0;
  /// The most boxes of a class that go into suppression, and the most of an image that come out.
  /// Negative for no limit.
  int64_t most_candidates = -1;
  int64_t most_results = -1;
  /// The same for the boxes of a class that come out.
  int64_t most_of_class = -1;
  /// If positive, each box competes with all others by its best score, and a result is a row for
  /// each of its best classes, this many.
  int64_t classes_per_box = 0;
  /// Orders an image's rows by score alone.
  bool by_score = false;
  bool clip_candidates = false;
  bool clip_results = false;

  /// Returns the first of some scores that may be above the bound, or their end.
  using Scan = const float* (*)(const float* begin, const float* end, float bound);
  /// Fills the output's `rows`.
  void detect(std::span<const Tensor> inputs, Scan scan, std::span<float> rows) const;

  DWELL_OPERATOR(DetectionOutput);
};

}  // namespace dwell
