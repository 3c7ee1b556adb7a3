// YOLOv8, v9, 11 and 12, and the head of 26 that needs suppression: for each cell, a box's centre
// and size and a score for each class.
#include "vision/decoders/yolo_head.h"

namespace dwell::vision {
namespace {

std::optional<YoloHead> find_v8_head(const DecodeRequest& request) {
  const auto has_known_classes = [&](const YoloHead& head) {
    return request.head.classes > 0 || request.is_labelled(head.classes);
  };
  if (const std::optional<YoloHead> head = find_head(request, {.is_transposed = true})) {
    const Shape& shape = request.outputs[head->output].shape();
    const bool ends_in_anchors = shape[2] > shape[1] || is_one_per_cell(shape[2], *request.framing);
    if (ends_in_anchors || has_known_classes(*head)) return head;
  }
  // Some converters put the anchors first. Only the number of classes tells that from YOLOX.
  const std::optional<YoloHead> head = find_head(request, {});
  return head && has_known_classes(*head) ? head : std::nullopt;
}

Decoded decode_v8(const DecodeRequest& request) {
  const YoloHead head = find_v8_head(request).value();
  const Table table(request, head.output, head.is_transposed);
  const Units units = units_of(table, 0, *request.framing);
  std::vector<Candidate> candidates;
  const std::vector<float> scores = table.maxima(4, head.classes);
  for (int64_t row = 0; row < table.rows(); ++row) {
    if (!is_confident(scores[row], request)) continue;
    candidates.push_back(
        {.row = row,
         .index = table.best_of(row, 4, head.classes),
         .score = scores[row],
         .corners = units.from_centre(table.at(row, 0), table.at(row, 1), table.at(row, 2),
                                      table.at(row, 3)),
         .angle = request.extra == Extra::angle ? table.at(row, table.columns() - 1) : 0});
  }
  suppress(candidates, request);
  return with_extras(candidates, table, head, units, request);
}

}  // namespace

constinit const OutputLayout kYoloV8 = {
    .description = "one output of [1, 4 + classes, anchors]",
    .fits = [](const DecodeRequest& request) { return find_v8_head(request).has_value(); },
    .decode = decode_v8};

}  // namespace dwell::vision
