// Boxes in the input's pixels, from a head's rows to the frame.
#pragma once

#include <array>
#include <vector>

#include "vision/decoders/decoder.h"

namespace dwell::vision {

struct Candidate {
  /// Of the head's table.
  int64_t row = 0;
  int64_t index = 0;
  double score = 0;
  /// Before it is turned about its centre by `angle`.
  Corners corners{};
  double angle = 0;
};

/// What a head's x and y are multiplied by to give the input's pixels.
struct Units {
  static Units shares_of(const Framing& framing) {
    return {static_cast<double>(framing.across.size), static_cast<double>(framing.down.size)};
  }

  Corners from_corners(const Corners& box) const {
    const auto [left, top, right, bottom] = box;
    return {left * x, top * y, right * x, bottom * y};
  }
  Corners from_centre(const std::array<double, 4>& box) const {
    const auto [middle_x, middle_y, width, height] = box;
    return from_corners(
        {middle_x - width / 2, middle_y - height / 2, middle_x + width / 2, middle_y + height / 2});
  }

  double x = 1;
  double y = 1;
};

/// Throws `InputError` if the score is NaN, or above 1 and so no score at all.
void check_score(float score);

/// Whether a score is above the threshold, compared as the families do: in float32.
inline bool is_confident(float score, const DecodeRequest& request) {
  if (score <= static_cast<float>(request.score)) return false;
  check_score(score);
  return true;
}

/// The SSDs also keep a score that equals it.
bool reaches_threshold(float score, const DecodeRequest& request);

/// Puts the best first, and keeps `max_boxes`.
void keep_best(std::vector<Candidate>& candidates, size_t max_boxes);
/// The same, less those that overlap a better one of their class.
void suppress(std::vector<Candidate>& candidates, const DecodeRequest& request);

Detection in_frame(const Candidate& candidate, const DecodeRequest& request);
/// The best `max_boxes`, as an answer.
Answer best_in_frame(std::vector<Candidate> candidates, const DecodeRequest& request);

}  // namespace dwell::vision
