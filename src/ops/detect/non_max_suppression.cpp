#include "ops/detect/non_max_suppression.h"

#include <cmath>
#include <limits>

#include "graph/tensors.h"
#include "ops/copy.h"
#include "ops/detect/boxes.h"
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

void check_fit(const Shape& boxes, const Shape& scores) {
  if (scores.size() != 3 || !std::ranges::equal(boxes, Shape{scores[0], scores[2], 4}, may_equal)) {
    fail("boxes of ", to_string(boxes), " do not fit scores of ", to_string(scores));
  }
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
  check_type(*node.input(0), {DType::f32}, "the boxes");
  check_type(*node.input(1), {DType::f32}, "the scores");
  const Shape boxes = shape_of_rank(*node.input(0), 3, "the boxes");
  const Shape scores = shape_of_rank(*node.input(1), 3, "the scores");
  check_fit(boxes, scores);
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

}  // namespace dwell
