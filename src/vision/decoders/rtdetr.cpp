// Ultralytics' RT-DETR: for each query, a box's centre and size as shares of the input. Newer
// exports follow it with a score and a class, and older ones with a score for each class.
#include <cmath>

#include "vision/decoders/yolo_head.h"

namespace dwell::vision {
namespace {

bool fits_rtdetr(const DecodeRequest& request) {
  if (const std::optional<YoloHead> head = find_head(request, {})) {
    // A YOLO has a row or a column for each cell.
    const Shape& shape = request.outputs[head->output].shape();
    return request.head.classes > 0 || !(is_one_per_cell(shape[1], *request.framing) ||
                                         is_one_per_cell(shape[2], *request.framing));
  }
  return find_head(request, {.leading = 6, .scores_classes = false}).has_value();
}

/// The scores of a second class would not all be whole numbers.
bool names_classes(const Table& table) {
  if (table.columns() != 6) return false;
  for (int64_t row = 0; row < table.rows(); ++row) {
    if (!is_class_index(table.at(row, 5))) return false;
  }
  return true;
}

Decoded decode_rtdetr(const DecodeRequest& request) {
  const Table table(request, 0);
  const Units units = Units::shares_of(*request.framing);
  const int64_t classes = names_classes(table) ? 0 : table.columns() - 4;
  std::vector<Candidate> candidates;
  for (int64_t row = 0; row < table.rows(); ++row) {
    const auto at = [&](int64_t column) { return table.at(row, column); };
    const int64_t index = classes > 0 ? table.best_of(row, 4, classes) : std::llround(at(5));
    const float score = at(classes > 0 ? 4 + index : 4);
    if (!is_confident(score, request)) continue;
    candidates.push_back({row, index, score, units.from_centre(table.box(row))});
  }
  return {.answer = best_in_frame(std::move(candidates), request), .classes = classes};
}

}  // namespace

constinit const OutputLayout kRtDetr = {
    .description = "one output of [1, queries, 6] or [1, queries, 4 + classes]",
    .fits = [](const DecodeRequest& r) { return r.outputs.size() == 1 && fits_rtdetr(r); },
    .decode = decode_rtdetr};

}  // namespace dwell::vision
