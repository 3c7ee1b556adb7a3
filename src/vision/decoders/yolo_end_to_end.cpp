// YOLOv10 and 26, which need no suppression, and exports that hold it: for each object, its
// corners, score and class. A rotated box has its centre and size in place of corners.
#include <cmath>

#include "base/errors.h"
#include "vision/decoders/yolo_head.h"

namespace dwell::vision {
namespace {

constexpr RowForm kObjectRows = {.leading = 6, .scores_classes = false};

bool fits_objects(const DecodeRequest& request) {
  const std::optional<YoloHead> head = find_head(request, kObjectRows);
  if (!head) return false;
  // A column for each cell could pass for very many keypoints.
  return request.extra != Extra::keypoints || request.head.keypoints > 0 ||
         !is_one_per_cell(request.outputs[head->output].shape()[2], *request.framing);
}

/// Some exports for TFLite give shares of the input. No object ends within two pixels of its
/// corner.
Units units_of_objects(const Table& table, const DecodeRequest& request) {
  for (int64_t row = 0; row < table.rows(); ++row) {
    const float highest = table.at(row, table.best_of(row, 0, 4));
    if (highest > 2 && is_confident(table.at(row, 4), request)) return {};
  }
  return Units::shares_of(*request.framing);
}

Decoded decode_objects(const DecodeRequest& request) {
  const YoloHead head = find_head(request, kObjectRows).value();
  const Table table(request, head.output);
  const Units units = units_of_objects(table, request);
  const bool is_rotated = request.extra == Extra::angle;
  std::vector<Candidate> candidates;
  for (int64_t row = 0; row < table.rows(); ++row) {
    const auto at = [&](int64_t column) { return table.at(row, column); };
    if (!is_confident(at(4), request)) continue;
    // A quantized output holds the class only to the nearest step.
    const float index = std::round(at(5));
    require<InputError>(is_class_index(index), "a box has the class ", at(5),
                        ", so the decoder does not fit the outputs");
    candidates.push_back({.row = row,
                          .index = static_cast<int64_t>(index),
                          .score = at(4),
                          .corners = is_rotated ? units.from_centre(table.box(row))
                                                : units.from_corners(table.box(row)),
                          .angle = is_rotated ? at(6) : 0});
  }
  keep_best(candidates, request.max_boxes);
  return with_extras(candidates, table, head, units, request);
}

}  // namespace

constinit const OutputLayout kYoloEndToEnd = {
    .description = "one output of [1, objects, 6]",
    .fits = fits_objects,
    .objection =
        [](const DecodeRequest& request) {
          return objection_to_shares(request, find_head(request, kObjectRows).value());
        },
    .decode = decode_objects};

}  // namespace dwell::vision
