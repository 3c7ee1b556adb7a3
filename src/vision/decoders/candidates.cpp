#include "vision/decoders/candidates.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "base/errors.h"

namespace dwell::vision {
namespace {

/// Bounds the time of suppression, as Ultralytics does.
constexpr size_t kMostCandidates = 30000;

void refuse_nan(float score) {
  require<InputError>(!std::isnan(score), "the score of a box is NaN");
}

RotatedBox as_rotated(const Candidate& candidate) {
  const auto [left, top, right, bottom] = candidate.corners;
  return {(left + right) / 2, (top + bottom) / 2, right - left, bottom - top, candidate.angle};
}

double intersection_over_union(const Corners& a, const Corners& b) {
  const double width = std::min(a[2], b[2]) - std::max(a[0], b[0]);
  const double height = std::min(a[3], b[3]) - std::max(a[1], b[1]);
  if (width <= 0 || height <= 0) return 0;
  const auto area = [](const Corners& box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  return width * height / (area(a) + area(b) - width * height);
}

/// The normal distribution with the mean and covariance of a rotated box's points.
struct Gaussian {
  explicit Gaussian(const RotatedBox& box) : x(box.x), y(box.y) {
    const double along = box.width * box.width / 12;
    const double across = box.height * box.height / 12;
    const double cos = std::cos(box.angle);
    const double sin = std::sin(box.angle);
    xx = along * cos * cos + across * sin * sin;
    yy = along * sin * sin + across * cos * cos;
    xy = (along - across) * cos * sin;
    root_of_determinant = std::sqrt(along * across);
  }

  double x, y, xx, yy, xy, root_of_determinant;
};

/// ProbIoU, by which YOLO compares rotated boxes: one less the Hellinger distance.
double probable_overlap(const Gaussian& a, const Gaussian& b) {
  const double xx = (a.xx + b.xx) / 2;
  const double yy = (a.yy + b.yy) / 2;
  const double xy = (a.xy + b.xy) / 2;
  const double determinant = xx * yy - xy * xy;
  if (determinant <= 0) return 0;
  const double dx = a.x - b.x;
  const double dy = a.y - b.y;
  const double mahalanobis = (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / determinant;
  const double affinity = std::exp(-mahalanobis / 8) *
                          std::sqrt(a.root_of_determinant * b.root_of_determinant / determinant);
  return 1 - std::sqrt(std::max(1 - affinity, 0.0));
}

/// Only a box that is kept suppresses others.
std::vector<Candidate> suppress_upright(std::span<const Candidate> sorted,
                                        const DecodeRequest& request) {
  std::vector<Candidate> kept;
  for (const Candidate& box : sorted) {
    const auto hides = [&](const Candidate& better) {
      return better.index == box.index &&
             intersection_over_union(better.corners, box.corners) > request.overlap;
    };
    if (std::ranges::none_of(kept, hides)) kept.push_back(box);
    if (kept.size() == request.max_boxes) break;
  }
  return kept;
}

/// As in Ultralytics' code, any better box suppresses, even one that is itself dropped.
std::vector<Candidate> suppress_rotated(std::span<const Candidate> sorted,
                                        const DecodeRequest& request) {
  std::vector<Candidate> kept;
  std::map<int64_t, std::vector<Gaussian>> by_class;
  for (const Candidate& box : sorted) {
    const Gaussian own(as_rotated(box));
    const auto hides = [&](const Gaussian& better) {
      return probable_overlap(better, own) > request.overlap;
    };
    std::vector<Gaussian>& better = by_class[box.index];
    if (std::ranges::none_of(better, hides)) kept.push_back(box);
    if (kept.size() == request.max_boxes) break;
    better.push_back(own);
  }
  return kept;
}

/// A stretch makes a parallelogram of the box. This keeps its sides, and its width's direction.
RotatedBox rotated_in_frame(const RotatedBox& box, const Framing& framing) {
  const double zoom_x = framing.across.zoom_back();
  const double zoom_y = framing.down.zoom_back();
  const double cos = std::cos(box.angle);
  const double sin = std::sin(box.angle);
  const double turn =
      std::atan2((zoom_y - zoom_x) * sin * cos, zoom_x * cos * cos + zoom_y * sin * sin);
  return {.x = framing.across.to_frame(box.x),
          .y = framing.down.to_frame(box.y),
          .width = box.width * std::hypot(zoom_x * cos, zoom_y * sin),
          .height = box.height * std::hypot(zoom_x * sin, zoom_y * cos),
          .angle = box.angle + turn};
}

Corners enclosing(const RotatedBox& box) {
  const double cos = std::abs(std::cos(box.angle));
  const double sin = std::abs(std::sin(box.angle));
  return Units().from_centre(
      {box.x, box.y, box.width * cos + box.height * sin, box.width * sin + box.height * cos});
}

}  // namespace

void check_score(float score) {
  // Quantizing may move a probability a little.
  constexpr float kHighestScore = 1.05F;
  refuse_nan(score);
  require<InputError>(score <= kHighestScore, "a box has a score of ", score,
                      ", so the decoder does not fit the outputs");
}

bool reaches_threshold(float score, const DecodeRequest& request) {
  refuse_nan(score);
  return score >= static_cast<float>(request.score);
}

void keep_best(std::vector<Candidate>& candidates, size_t max_boxes) {
  std::ranges::stable_sort(candidates, std::greater(), &Candidate::score);
  if (candidates.size() > max_boxes) candidates.resize(max_boxes);
}

void suppress(std::vector<Candidate>& candidates, const DecodeRequest& request) {
  keep_best(candidates, kMostCandidates);
  candidates = request.extra == Extra::angle ? suppress_rotated(candidates, request)
                                             : suppress_upright(candidates, request);
}

Detection in_frame(const Candidate& candidate, const DecodeRequest& request) {
  const Framing& framing = *request.framing;
  Detection found{{.index = candidate.index, .score = candidate.score}};
  Corners corners = candidate.corners;
  if (request.extra == Extra::angle) {
    found.rotated = rotated_in_frame(as_rotated(candidate), framing);
    corners = enclosing(as_rotated(candidate));
  }
  // In order, so that any box can serve as a region.
  std::tie(found.corners[0], found.corners[2]) =
      std::minmax({framing.across.to_visible(corners[0]), framing.across.to_visible(corners[2])});
  std::tie(found.corners[1], found.corners[3]) =
      std::minmax({framing.down.to_visible(corners[1]), framing.down.to_visible(corners[3])});
  return found;
}

Answer best_in_frame(std::vector<Candidate> candidates, const DecodeRequest& request) {
  keep_best(candidates, request.max_boxes);
  std::vector<Detection> boxes;
  boxes.reserve(candidates.size());
  for (const Candidate& candidate : candidates) boxes.push_back(in_frame(candidate, request));
  return {.boxes = std::move(boxes)};
}

}  // namespace dwell::vision
