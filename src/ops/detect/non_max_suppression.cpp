#include "ops/detect/non_max_suppression.h"

#include <cmath>
#include <limits>
#include <queue>

#include "base/interruption.h"
#include "base/limits.h"
#include "graph/tensors.h"
#include "ops/copy.h"
#include "ops/detect/boxes.h"
#include "ops/folding.h"
#include "ops/math/cast.h"
#include "ops/rules.h"

namespace dwell {
namespace {

Box box_of(std::span<const float> numbers, bool centre_size) {
  Box box = {};
  for (const int axis : {0, 1}) {
    const float a = numbers[axis];
    const float b = numbers[axis + 2];
    box[axis] = centre_size ? a - b / 2 : std::min(a, b);
    box[axis + 2] = centre_size ? a + b / 2 : std::max(a, b);
  }
  return box;
}

struct Suppression {
  bool centre_size;
  int64_t most;
  KeptBoxes kept;
  float score_to_beat;
  bool spares_disjoint_boxes;

  /// Numbers the clusters of boxes that gaps along the first axis part. Exporters move each class
  /// to a place of its own, and one long list then costs only what the short ones would. Empty if
  /// that is not worth a sort.
  Shape clusters_of(std::span<const float> boxes, Shape candidates, int64_t count) const {
    constexpr int64_t kShortList = 512;
    const auto box_at = [&](int64_t index) {
      return box_of(boxes.subspan(4 * index), centre_size);
    };
    const auto has_nan = [&](int64_t index) {
      return std::isnan(box_at(index)[0]) || std::isnan(box_at(index)[2]);
    };
    if (!spares_disjoint_boxes || std::min(most, std::ssize(candidates)) <= kShortList ||
        std::ranges::any_of(candidates, has_nan)) {
      return {};
    }
    std::ranges::sort(candidates, {}, [&](int64_t index) { return box_at(index)[0]; });
    Shape clusters(count);
    float reach = box_at(candidates[0])[0];
    for (int64_t cluster = 0; const int64_t index : candidates) {
      const Box box = box_at(index);
      clusters[index] = cluster += box[0] > reach ? 1 : 0;
      reach = std::max(reach, box[2]);
    }
    return clusters;
  }

  /// Only as many candidates leave the heap as it takes.
  Shape survivors(std::span<const float> boxes, std::span<const float> scores) {
    Shape heap;
    for (int64_t index = 0; index < std::ssize(scores); ++index) {
      if (scores[index] > score_to_beat) heap.push_back(index);
    }
    const auto is_worse = [&](int64_t i, int64_t j) {
      return scores[i] < scores[j] || (scores[i] == scores[j] && i > j);
    };
    std::ranges::make_heap(heap, is_worse);
    Shape indices;
    const Shape clusters = clusters_of(boxes, heap, std::ssize(scores));
    kept.start_list(clusters.empty() ? 1 : std::ranges::max(clusters) + 1);
    for (; !heap.empty() && std::ssize(indices) < most; heap.pop_back()) {
      std::ranges::pop_heap(heap, is_worse);
      const Box box = box_of(boxes.subspan(4 * heap.back()), centre_size);
      if (kept.admit(box, clusters.empty() ? 0 : clusters[heap.back()]))
        indices.push_back(heap.back());
    }
    return indices;
  }
};

float overlap_of(const Box& a, const Box& b) {
  const float shared = area_of(
      {std::max(a[0], b[0]), std::max(a[1], b[1]), std::min(a[2], b[2]), std::min(a[3], b[3])});
  return shared > 0 ? shared / (area_of(a) + area_of(b) - shared) : 0;
}

struct Decay {
  struct Candidate {
    int64_t index;
    float score;
    Box box;
    /// How many of the boxes that are taken have lowered it.
    size_t seen = 0;

    bool operator<(const Candidate& other) const {
      return score != other.score ? score < other.score : index > other.index;
    }
  };

  bool centre_size;
  int64_t most;
  float highest_overlap;
  float score_to_beat;
  float sigma;
  double work = 0;

  std::vector<Candidate> survivors(std::span<const float> boxes, std::span<const float> scores) {
    std::priority_queue<Candidate> left;
    for (int64_t index = 0; const float score : scores) {
      if (score > score_to_beat)
        left.push({index, score, box_of(boxes.subspan(4 * index), centre_size)});
      ++index;
    }
    // As in the runtimes, only the best decays. That shows where decay raises a negative score.
    std::vector<Candidate> taken;
    while (!left.empty() && std::ssize(taken) < most) {
      Candidate best = left.top();
      left.pop();
      const float score = best.score;
      count_turn(1 + taken.size() - best.seen);
      for (size_t last = taken.size(); last > best.seen && best.score > score_to_beat; --last) {
        lower(best, overlap_of(best.box, taken[last - 1].box));
      }
      best.seen = taken.size();
      if (best.score == score) {
        taken.push_back(best);
      } else if (best.score > score_to_beat) {
        left.push(best);
      }
    }
    return taken;
  }

  void lower(Candidate& candidate, float overlap) const {
    if (overlap > highest_overlap) {
      candidate.score = score_to_beat;
    } else if (sigma > 0 && overlap > 0) {
      candidate.score *= static_cast<float>(std::exp(double{-0.5F / sigma * overlap * overlap}));
    }
  }

  void count_turn(size_t comparisons) {
    const double cost = kLoopStepCost * static_cast<double>(comparisons);
    count_folding(cost);
    MemoryLimit::check_work(work += cost);
    Interruption::poll();
  }
};

void check_fit(const Shape& boxes, const Shape& scores) {
  if (scores.size() != 3 || !std::ranges::equal(boxes, Shape{scores[0], scores[2], 4}, may_equal)) {
    fail("boxes of ", to_string(boxes), " do not fit scores of ", to_string(scores));
  }
}

void check_candidates(const Node& node) {
  check_type(*node.input(0), {DType::f32}, "the boxes");
  check_type(*node.input(1), {DType::f32}, "the scores");
  const Shape boxes = shape_of_rank(*node.input(0), 3, "the boxes");
  const Shape scores = shape_of_rank(*node.input(1), 3, "the scores");
  check_fit(boxes, scores);
}

/// An optional input that holds one number.
template <class T>
T number_or(std::span<const Tensor> inputs, size_t index, T otherwise) {
  if (index >= inputs.size() || inputs[index].size() == 0) return otherwise;
  require(inputs[index].size() == 1, "input ", index, " must be one number");
  return cast(inputs[index], dtype_of<T>()).template elements<T>()[0];
}

}  // namespace

std::string NonMaxSuppression::describe() const {
  return text(centre_size ? "centre_size" : "corners", is_strict ? " strict" : "");
}

void NonMaxSuppression::infer(const Node& node) const {
  check_inputs(node, 2, 3);
  check_candidates(node);
  set_output(node, DType::i64, Shape{new_free_size(), 3});
}

std::vector<Tensor> NonMaxSuppression::evaluate(const Node& /*node*/,
                                                std::span<const Tensor> inputs) const {
  // No plan has inferred this node for the sizes that it now has.
  check_fit(inputs[0].shape(), inputs[1].shape());
  constexpr float kLowest = -std::numeric_limits<float>::infinity();
  const auto limit = number_or<float>(inputs, 3, 0);
  const float highest_overlap = is_strict ? std::nextafter(limit, kLowest) : limit;
  Suppression suppression{centre_size, number_or<int64_t>(inputs, 2, 0), KeptBoxes(highest_overlap),
                          number_or(inputs, 4, kLowest), highest_overlap >= 0};
  const AxisSplit split(inputs[1].shape(), 1);
  const int64_t count = split.inner;
  Shape rows;
  for (int64_t image = 0; image < split.outer; ++image) {
    const auto boxes = inputs[0].elements<float>().subspan(image * count * 4);
    for (int64_t label = 0; label < split.size; ++label) {
      const auto scores =
          inputs[1].elements<float>().subspan((image * split.size + label) * count, count);
      for (const int64_t box : suppression.survivors(boxes, scores)) {
        rows.insert(rows.end(), {image, label, box});
      }
    }
  }
  return {make_tensor({std::ssize(rows) / 3, 3}, rows)};
}

std::string SoftSuppression::describe() const {
  return hard.describe() + (always_limits ? " always_limits" : "");
}

void SoftSuppression::infer(const Node& node) const {
  check_inputs(node, 6);
  check_candidates(node);
  const int64_t count = new_free_size();
  set_output(node, DType::i64, Shape{count, 3});
  set_output(node, DType::f32, Shape{count}, 1);
}

std::vector<Tensor> SoftSuppression::evaluate(const Node& /*node*/,
                                              std::span<const Tensor> inputs) const {
  check_fit(inputs[0].shape(), inputs[1].shape());
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const auto sigma = number_or<float>(inputs, 5, 0);
  const float limit = always_limits || sigma <= 0 ? number_or<float>(inputs, 3, 0) : kInfinity;
  Decay decay{hard.centre_size, number_or<int64_t>(inputs, 2, 0),
              hard.is_strict ? std::nextafter(limit, -kInfinity) : limit,
              number_or(inputs, 4, -kInfinity), sigma};
  const AxisSplit split(inputs[1].shape(), 1);
  Shape rows;
  std::vector<float> scores;
  for (int64_t list = 0; split.inner > 0 && list < split.outer * split.size; ++list) {
    const int64_t image = list / split.size;
    for (const Decay::Candidate& taken :
         decay.survivors(inputs[0].elements<float>().subspan(image * split.inner * 4),
                         inputs[1].elements<float>().subspan(list * split.inner, split.inner))) {
      rows.insert(rows.end(), {image, list % split.size, taken.index});
      scores.push_back(taken.score);
    }
  }
  return {make_tensor({std::ssize(scores), 3}, rows), make_tensor(scores)};
}

}  // namespace dwell
