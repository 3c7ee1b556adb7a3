#include "ops/detect/detection_output.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <tuple>

#include "graph/tensors.h"
#include "ops/detect/boxes.h"
#include "ops/rules.h"

namespace dwell {
namespace {

constexpr int64_t kRowLength = 7;

struct Detection {
  float score = 0;
  int64_t label = 0;
  int64_t prior = 0;
  Box box = {};
};

int64_t prior_length(const DetectionOutput& op) { return op.normalized ? 4 : 5; }

void clip(Box& box) {
  for (float& corner : box) corner = std::clamp(corner, 0.F, 1.F);
}

bool is_better(const Detection& a, const Detection& b) {
  return std::tuple(-a.score, a.label, a.prior) < std::tuple(-b.score, b.label, b.prior);
}

/// Sorts by falling score, and keeps `count` unless that is negative.
void keep_best(std::vector<Detection>& detections, int64_t count) {
  std::ranges::sort(detections, is_better);
  if (count >= 0 && count < std::ssize(detections)) detections.resize(count);
}

/// Finds the detections of one image.
class Detector {
 public:
  Detector(const DetectionOutput& op, std::span<const Tensor> inputs, int64_t image,
           KeptBoxes& kept)
      : op_(op),
        kept_(kept),
        offsets_(part_of(inputs[0], image)),
        scores_(part_of(inputs[1], image)),
        priors_(part_of(inputs[2], image)),
        prior_count_(inputs[2].shape()[2] / prior_length(op)),
        classes_(std::ssize(scores_) / prior_count_) {}

  std::vector<Detection> detect(DetectionOutput::Scan scan) const {
    if (op_.classes_per_box > 0) return detect_across_classes(scan);
    std::vector<std::vector<Detection>> candidates(classes_);
    for_each_candidate(scan,
                       [&](const Detection& found) { candidates[found.label].push_back(found); });
    std::vector<Detection> results;
    for (std::vector<Detection>& of_class : candidates) {
      std::ranges::copy(suppress(std::move(of_class)), std::back_inserter(results));
    }
    keep_best(results, op_.most_results);
    if (!op_.by_score) std::ranges::stable_sort(results, {}, &Detection::label);
    return results;
  }

 private:
  static std::span<const float> part_of(const Tensor& x, int64_t image) {
    const size_t length = x.size() / x.shape()[0];
    return x.elements<float>().subspan(image % x.shape()[0] * length, length);
  }

  /// Calls `body` for each score above the threshold, in order.
  template <class Body>
  void for_each_candidate(DetectionOutput::Scan scan, Body body) const {
    // The background's score is nearly always above, so each prior's others are scanned apart.
    const bool skips = op_.background >= 0 && op_.background < classes_;
    const int64_t length = skips ? classes_ : std::ssize(scores_);
    for (int64_t first = skips ? op_.background + 1 - length : 0; first < std::ssize(scores_);
         first += length) {
      const float* next = scores_.data() + std::max<int64_t>(first, 0);
      const float* const stop =
          scores_.data() + std::min(first + length - (skips ? 1 : 0), std::ssize(scores_));
      for (; (next = scan(next, stop, op_.score_threshold)) != stop; ++next) {
        const int64_t index = next - scores_.data();
        if (*next > op_.score_threshold) body(Detection{*next, index % classes_, index / classes_});
      }
    }
  }

  std::vector<Detection> detect_across_classes(DetectionOutput::Scan scan) const {
    std::vector<Detection> candidates;
    for_each_candidate(scan, [&](const Detection& found) {
      if (candidates.empty() || candidates.back().prior != found.prior)
        candidates.push_back({found.score, 0, found.prior});
      candidates.back().score = std::max(candidates.back().score, found.score);
    });
    std::vector<Detection> results;
    for (const Detection& found : suppress(std::move(candidates))) {
      std::vector<Detection> rows;
      for (int64_t label = 0; label < classes_; ++label) {
        const float score = scores_[found.prior * classes_ + label];
        if (label == op_.background || std::isnan(score)) continue;
        rows.push_back({score, label, found.prior, found.box});
      }
      keep_best(rows, op_.classes_per_box);
      std::ranges::copy(rows, std::back_inserter(results));
    }
    return results;
  }

  /// The candidates that no better one hides. Most are never reached, so a heap orders them.
  std::vector<Detection> suppress(std::vector<Detection> heap) const {
    const auto is_worse = [](const Detection& a, const Detection& b) { return is_better(b, a); };
    std::ranges::make_heap(heap, is_worse);
    std::vector<Detection> results;
    kept_.start_list();
    for (int64_t tried = 0; !heap.empty() && tried != op_.most_candidates; ++tried) {
      const int64_t count = std::ssize(results);
      if (count == op_.most_results || count == op_.most_of_class) break;
      std::ranges::pop_heap(heap, is_worse);
      Detection candidate = heap.back();
      heap.pop_back();
      candidate.box = decode(candidate.prior, candidate.label);
      if (kept_.admit(candidate.box)) results.push_back(candidate);
    }
    return results;
  }

  Box decode(int64_t prior, int64_t label) const {
    const int64_t length = prior_length(op_);
    const auto corners = priors_.subspan(prior * length, length).last(4);
    const auto offsets =
        offsets_.subspan(4 * (op_.boxes_per_class ? prior * classes_ + label : prior));
    const auto moved = [&](int index) {
      const float offset = offsets[index];
      return op_.uses_variances ? offset * priors_[prior_count_ * length + 4 * prior + index]
                                : offset;
    };
    Box box = {};
    for (const int axis : {0, 1}) {
      const float pixels = axis == 0 ? op_.image.width : op_.image.height;
      const float low = corners[axis] / (op_.normalized ? 1 : pixels);
      const float high = corners[axis + 2] / (op_.normalized ? 1 : pixels);
      if (op_.centre_size) {
        const float centre = (low + high) / 2 + moved(axis) * (high - low);
        const float size = static_cast<float>(std::exp(double{moved(axis + 2)})) * (high - low);
        box[axis] = centre - size / 2;
        box[axis + 2] = centre + size / 2;
      } else {
        box[axis] = low + moved(axis);
        box[axis + 2] = high + moved(axis + 2);
      }
    }
    if (op_.clip_candidates) clip(box);
    return box;
  }

  const DetectionOutput& op_;
  KeptBoxes& kept_;
  std::span<const float> offsets_;
  std::span<const float> scores_;
  std::span<const float> priors_;
  int64_t prior_count_;
  int64_t classes_;
};

/// Checks the sizes that are static, and returns the most detections that an image can have.
int64_t rows_per_image(const DetectionOutput& op, int64_t offsets, int64_t scores, int64_t priors) {
  const bool is_known = is_static(std::array{offsets, scores, priors});
  if (!is_known) return op.most_results > 0 ? op.most_results : new_free_size();
  const int64_t count = priors / prior_length(op);
  require(count > 0 && priors % prior_length(op) == 0, priors, " numbers are not a list of priors");
  const int64_t classes = scores / count;
  require(classes > 0 && scores % count == 0, scores, " scores do not fit ", count, " priors");
  require(offsets == 4 * (op.boxes_per_class ? scores : count), offsets, " offsets do not fit ",
          count, " priors");
  if (op.most_results > 0) return op.most_results;
  return element_count(std::array{classes, op.most_candidates > 0 ? op.most_candidates : count});
}

}  // namespace

std::string DetectionOutput::describe() const {
  return text(centre_size ? "centre_size" : "corners", " score>", score_threshold,
              " overlap<=", overlap_threshold, " candidates=", most_candidates,
              " results=", most_results);
}

void DetectionOutput::infer(const Node& node) const {
  check_inputs(node, 3);
  for (const Value* input : node.inputs) check_type(*input, {DType::f32}, "an input");
  const Shape offsets = shape_of_rank(*node.input(0), 2, "the offsets");
  const Shape scores = shape_of_rank(*node.input(1), 2, "the scores");
  const Shape priors = shape_of_rank(*node.input(2), 3, "the priors");
  const int64_t batch = offsets[0];
  require(may_equal(scores[0], batch) && (priors[0] == 1 || may_equal(priors[0], batch)),
          "the inputs differ in their batch");
  require(may_equal(priors[1], 2) || (priors[1] == 1 && !uses_variances),
          "the priors must have a row of boxes and a row of variances");
  const std::array factors = {batch, rows_per_image(*this, offsets[1], scores[1], priors[2]),
                              std::max<int64_t>(classes_per_box, 1)};
  const int64_t rows = is_static(factors) ? element_count(factors) : new_free_size();
  set_output(node, DType::f32, Shape{1, 1, rows, kRowLength});
}

std::vector<Tensor> DetectionOutput::evaluate(const Node& node,
                                              std::span<const Tensor> inputs) const {
  Tensor y(DType::f32, node.output()->shape);
  const auto stops_at_each = [](const float* begin, const float* /*end*/, float /*bound*/) {
    return begin;
  };
  detect(inputs, stops_at_each, y.elements<float>());
  return {y};
}

void DetectionOutput::detect(std::span<const Tensor> inputs, Scan scan,
                             std::span<float> rows) const {
  std::span<float> rest = rows;
  std::ranges::fill(rest, 0.F);
  KeptBoxes kept(overlap_threshold);
  for (int64_t index = 0; index < inputs[0].shape()[0]; ++index) {
    for (Detection& found : Detector(*this, inputs, index, kept).detect(scan)) {
      if (clip_results) clip(found.box);
      rest[0] = static_cast<float>(index);
      rest[1] = static_cast<float>(found.label);
      rest[2] = found.score;
      std::ranges::copy(found.box, rest.begin() + 3);
      rest = rest.subspan(kRowLength);
    }
  }
  if (!rest.empty()) rest[0] = -1;
}

}  // namespace dwell
