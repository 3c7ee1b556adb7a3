// YOLOv8, v9, 11 and 12, and the head of 26 that needs suppression: for each cell, a box's centre
// and size and a score for each class.
#include "vision/decoders/yolo_head.h"

namespace dwell::vision {
namespace {

bool has_known_classes(const DecodeRequest& request, const YoloHead& head) {
  return request.head.classes > 0 || request.is_labelled(head.classes);
}

std::optional<YoloHead> find_v8_head(const DecodeRequest& request) {
  if (const std::optional<YoloHead> head = find_head(request, {.is_transposed = true})) {
    const Shape& shape = request.outputs[head->output].shape();
    if (is_one_per_cell(shape[2], *request.framing)) return head;
    const bool may_end_in_anchors = shape[2] > shape[1] || has_known_classes(request, *head);
    if (may_end_in_anchors && !request.head.ends_in_cells) return head;
  }
  // Some converters put the anchors first, as YOLOX does.
  const std::optional<YoloHead> head = find_head(request, {});
  if (!head || request.head.ends_in_cells) return std::nullopt;
  const bool has_cells =
      is_one_per_cell(request.outputs[head->output].shape()[1], *request.framing);
  return has_known_classes(request, *head) || (request.is_stated && has_cells) ? head
                                                                               : std::nullopt;
}

std::string_view objection_to_v8(const DecodeRequest& request) {
  const YoloHead head = find_v8_head(request).value();
  if (head.is_transposed || has_known_classes(request, head)) {
    return objection_to_shares(request, head);
  }
  // The cells run from one corner to the other. Their boxes follow, and offsets do not.
  const Framing& framing = *request.framing;
  const Table table(request, head.output);
  const Units units = units_of(table, 0, framing);
  const auto reach = [&](int64_t row) {
    return table.at(row, 0) * units.x + table.at(row, 1) * units.y;
  };
  const double travel = reach(table.rows() - 1) - reach(0);
  return 4 * travel < framing.down.size + framing.across.size
             ? "the boxes do not lie where their cells are"
             : "";
}

/// An end-to-end head that is cut ahead of its choice of objects has corners. Near the right edge,
/// the third column is then as high as the first, whereas a width would be far lower.
bool holds_corners(const Table& table, Units units, const Framing& framing) {
  const double far = 0.75 * framing.across.size / units.x;
  int64_t lead_of_corners = 0;
  for (int64_t row = 0; row < table.rows(); ++row) {
    if (table.at(row, 0) > far) lead_of_corners += table.at(row, 2) > far ? 1 : -1;
  }
  return lead_of_corners > 0;
}

Decoded decode_v8(const DecodeRequest& request) {
  const YoloHead head = find_v8_head(request).value();
  const Table table(request, head.output, head.is_transposed);
  const Units units = units_of(table, 0, *request.framing);
  const bool has_corners = !head.is_transposed && request.extra != Extra::angle &&
                           holds_corners(table, units, *request.framing);
  std::vector<Candidate> candidates;
  const std::vector<float> scores = table.maxima(4, head.classes);
  for (int64_t row = 0; row < table.rows(); ++row) {
    if (!is_confident(scores[row], request)) continue;
    candidates.push_back(
        {.row = row,
         .index = table.best_of(row, 4, head.classes),
         .score = scores[row],
         .corners =
             has_corners ? units.from_corners(table.box(row)) : units.from_centre(table.box(row)),
         .angle = request.extra == Extra::angle ? table.at(row, table.columns() - 1) : 0});
  }
  suppress(candidates, request);
  return with_extras(candidates, table, head, units, request);
}

}  // namespace

constinit const OutputLayout kYoloV8 = {
    .description = "one output of [1, 4 + classes, anchors]",
    .fits = [](const DecodeRequest& request) { return find_v8_head(request).has_value(); },
    .objection = objection_to_v8,
    .decode = decode_v8};

}  // namespace dwell::vision
