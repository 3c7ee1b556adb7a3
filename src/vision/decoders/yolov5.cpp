// YOLOv5, and v7 with its grids decoded: several anchors for each cell, each with a box's centre
// and size, an objectness and a score for each class.
#include "vision/decoders/yolo_head.h"

namespace dwell::vision {
namespace {

std::optional<YoloHead> find_v5_head(const DecodeRequest& request) {
  const std::optional<YoloHead> head = find_head(request, {.leading = 5});
  if (!head) return std::nullopt;
  const Shape& shape = request.outputs[head->output].shape();
  // Those are the marks of YOLOX and of YOLOv8.
  const bool is_anchor_free =
      is_one_per_cell(shape[1], *request.framing) || is_one_per_cell(shape[2], *request.framing);
  return is_anchor_free && request.head.classes == 0 ? std::nullopt : head;
}

Decoded decode_v5(const DecodeRequest& request) {
  YoloHead head = find_v5_head(request).value();
  head.has_v5_masks = true;
  const Table table(request, head.output);
  const Units units = units_of(table, 0, *request.framing);
  std::vector<Candidate> candidates = by_objectness(table, head.classes, request);
  for (Candidate& box : candidates) box.corners = units.from_centre(table.box(box.row));
  suppress(candidates, request);
  return with_extras(candidates, table, head, units, request);
}

}  // namespace

constinit const OutputLayout kYoloV5 = {
    .description = "one output of [1, anchors, 5 + classes], with several anchors for each cell",
    .fits = [](const DecodeRequest& request) { return find_v5_head(request).has_value(); },
    .decode = decode_v5};

}  // namespace dwell::vision
