#include "vision/decoders/yolo_head.h"

#include <algorithm>

#include "graph/shape.h"
#include "vision/decoders/masks.h"

namespace dwell::vision {
namespace {

/// 0 unless exactly one number of values makes whole keypoints of the columns.
int64_t values_per_keypoint(int64_t columns, const HeadFacts& facts) {
  const auto divides = [&](int64_t values) {
    return columns > 0 && columns % values == 0 &&
           (facts.keypoints == 0 || columns == facts.keypoints * values) &&
           (facts.keypoint_values == 0 || values == facts.keypoint_values);
  };
  if (divides(2) == divides(3)) return 0;
  return divides(2) ? 2 : 3;
}

std::vector<Keypoint> keypoints_of(const Table& table, int64_t row, const YoloHead& head,
                                   Units units, const Framing& framing) {
  std::vector<Keypoint> points;
  for (int64_t column = table.columns() - head.extra_columns; column < table.columns();
       column += head.keypoint_values) {
    points.push_back({.x = framing.across.to_visible(table.at(row, column) * units.x),
                      .y = framing.down.to_visible(table.at(row, column + 1) * units.y),
                      .score = head.keypoint_values == 3 ? table.at(row, column + 2) : 1});
  }
  return points;
}

}  // namespace

std::optional<YoloHead> find_head(const DecodeRequest& request, const RowForm& form) {
  YoloHead head{.is_transposed = form.is_transposed};
  size_t tables = 0;
  for (size_t index = 0; index < request.outputs.size(); ++index) {
    const Shape& shape = request.outputs[index].shape();
    if (shape.size() == 3 && shape[0] == 1) {
      head.output = index;
      ++tables;
    } else if (shape.size() == 4 && request.extra == Extra::mask && !head.prototypes) {
      head.prototypes = as_grid(request, index);
    } else if (shape.size() != 5) {
      // Old exports of YOLOv5 also give the grids that the table was made of, in five axes.
      return std::nullopt;
    }
  }
  if (tables != 1 || (request.extra == Extra::mask && !head.prototypes)) return std::nullopt;

  const HeadFacts& facts = request.head;
  const int64_t room =
      request.outputs[head.output].shape()[form.is_transposed ? 1 : 2] - form.leading;
  if (request.extra == Extra::mask) head.extra_columns = head.prototypes->channels;
  if (request.extra == Extra::angle) head.extra_columns = 1;
  if (request.extra == Extra::keypoints) {
    // Pose models have one class, unless the file or the labels name more.
    head.extra_columns = room - (form.scores_classes ? std::max<int64_t>(facts.classes, 1) : 0);
    head.keypoint_values = values_per_keypoint(head.extra_columns, facts);
    if (head.keypoint_values == 0) return std::nullopt;
  }
  head.classes = room - head.extra_columns;
  const bool is_right = form.scores_classes ? head.classes > 0 && (facts.classes == 0 ||
                                                                   facts.classes == head.classes)
                                            : head.classes == 0;
  return is_right ? std::optional(head) : std::nullopt;
}

int64_t cells_at(const Framing& framing, int64_t stride) {
  return ceil_div(framing.down.size, stride) * ceil_div(framing.across.size, stride);
}

bool is_one_per_cell(int64_t rows, const Framing& framing) {
  constexpr int64_t kCoarsestStride = 128;
  for (const int64_t finest : {4, 8, 16}) {
    for (int64_t stride = finest, cells = 0; stride <= kCoarsestStride; stride *= 2) {
      cells += cells_at(framing, stride);
      if (cells == rows) return true;
    }
  }
  return false;
}

Units units_of(const Table& table, int64_t x_column, const Framing& framing) {
  // A share may lie a little outside the input, and further outside a small one.
  const auto longer_side = static_cast<float>(std::max(framing.down.size, framing.across.size));
  const float highest_share = std::clamp(longer_side / 16, 2.0F, 8.0F);
  for (int64_t row = 0; row < table.rows(); ++row) {
    if (std::max(table.at(row, x_column), table.at(row, x_column + 1)) > highest_share) return {};
  }
  return Units::shares_of(framing);
}

std::string_view objection_to_shares(const DecodeRequest& request, const YoloHead& head) {
  if (!request.head.has_pixels) return {};
  const Table table(request, head.output, head.is_transposed);
  float highest = 0;
  for (int64_t row = 0; row < table.rows() && highest <= 2; ++row) {
    highest = std::max(highest, table.at(row, table.best_of(row, 0, 4)));
  }
  // An export that holds its suppression pads the rows with zeros.
  return highest > 0 && highest <= 2 ? "the boxes are not in pixels" : "";
}

std::vector<Candidate> by_objectness(const Table& table, int64_t classes,
                                     const DecodeRequest& request) {
  std::vector<Candidate> candidates;
  for (int64_t row = 0; row < table.rows(); ++row) {
    const float objectness = table.at(row, 4);
    if (!is_confident(objectness, request)) continue;
    const int64_t index = table.best_of(row, 5, classes);
    const float score = objectness * table.at(row, 5 + index);
    if (is_confident(score, request)) candidates.push_back({row, index, score});
  }
  return candidates;
}

Decoded with_extras(std::span<const Candidate> candidates, const Table& table, const YoloHead& head,
                    Units units, const DecodeRequest& request) {
  const int64_t first_extra = table.columns() - head.extra_columns;
  // Some exports have boxes in shares and keypoints in pixels.
  if (head.keypoint_values > 0 && units.x != 1) {
    units = units_of(table, first_extra, *request.framing);
  }
  std::optional<MaskPrototypes> prototypes;
  if (head.prototypes && !candidates.empty()) {
    prototypes.emplace(request, *head.prototypes, head.has_v5_masks);
  }

  std::vector<Detection> boxes;
  std::vector<float> weights(head.extra_columns);
  for (const Candidate& candidate : candidates) {
    Detection found = in_frame(candidate, request);
    if (head.keypoint_values > 0) {
      found.keypoints = keypoints_of(table, candidate.row, head, units, *request.framing);
    }
    if (prototypes) {
      const auto [left, top, right, bottom] = candidate.corners;
      if (right < left || bottom < top) continue;
      const float gain = head.has_v5_masks ? table.at(candidate.row, 4) : 1;
      for (int64_t column = first_extra; float& weight : weights) {
        weight = gain * table.at(candidate.row, column++);
      }
      found.mask = prototypes->mask_within(found.corners, weights);
      if (!found.mask) continue;
    }
    boxes.push_back(std::move(found));
  }
  return {.answer = {.boxes = std::move(boxes)}, .classes = head.classes};
}

}  // namespace dwell::vision
