// YOLOX: for each cell of three or four grids, an offset from it and the logarithm of a size, both
// in cells, then an objectness and a score for each class. Some exports have made pixels of them.
#include <algorithm>
#include <cmath>

#include "graph/shape.h"
#include "vision/decoders/yolo_head.h"

namespace dwell::vision {
namespace {

constexpr int64_t kFinestStride = 8;

std::optional<YoloHead> find_yolox_head(const DecodeRequest& request) {
  const std::optional<YoloHead> head = find_head(request, {.leading = 5});
  if (!head) return std::nullopt;
  const Framing& framing = *request.framing;
  const int64_t rows = request.outputs[head->output].shape()[1];
  const int64_t cells = cells_at(framing, 8) + cells_at(framing, 16) + cells_at(framing, 32);
  return rows == cells || rows == cells + cells_at(framing, 64) ? head : std::nullopt;
}

/// The first grid's last cell is in the far corner, which no offset reaches.
bool holds_pixels(const Table& table, const Framing& framing) {
  const int64_t corner = cells_at(framing, kFinestStride) - 1;
  return 2 * (table.at(corner, 0) + table.at(corner, 1)) > framing.down.size + framing.across.size;
}

std::string_view objection_to_yolox(const DecodeRequest& request) {
  const Framing& framing = *request.framing;
  const Table table(request, find_yolox_head(request).value().output);
  if (holds_pixels(table, framing)) return {};
  // In the finest cells, twice across the input, and hundreds of times its size.
  const auto side = static_cast<float>(std::max(framing.down.size, framing.across.size));
  const float longest_offset = 2 * side / kFinestStride;
  const float highest_logarithm = std::log(64 * side);
  for (int64_t row = 0; row < table.rows(); ++row) {
    if (std::max(std::abs(table.at(row, 0)), std::abs(table.at(row, 1))) > longest_offset ||
        std::max(table.at(row, 2), table.at(row, 3)) > highest_logarithm) {
      return "the boxes are neither offsets and logarithms, nor pixels in the order of the cells";
    }
  }
  return {};
}

Corners from_offsets(const Table& table, int64_t row, const Framing& framing) {
  int64_t stride = kFinestStride;
  int64_t cell = row;
  for (; cell >= cells_at(framing, stride); stride *= 2) cell -= cells_at(framing, stride);
  const auto [y, x] = std::div(cell, ceil_div(framing.across.size, stride));
  const Units cells{static_cast<double>(stride), static_cast<double>(stride)};
  return cells.from_centre({x + double{table.at(row, 0)}, y + double{table.at(row, 1)},
                            std::exp(table.at(row, 2)), std::exp(table.at(row, 3))});
}

Decoded decode_yolox(const DecodeRequest& request) {
  const YoloHead head = find_yolox_head(request).value();
  const Table table(request, head.output);
  const bool is_decoded = holds_pixels(table, *request.framing);
  std::vector<Candidate> candidates = by_objectness(table, head.classes, request);
  for (Candidate& box : candidates) {
    box.corners = is_decoded ? Units().from_centre(table.box(box.row))
                             : from_offsets(table, box.row, *request.framing);
  }
  suppress(candidates, request);
  return with_extras(candidates, table, head, {}, request);
}

}  // namespace

constinit const OutputLayout kYolox = {
    .description = "one output of [1, cells, 5 + classes], for grids of strides 8, 16 and 32",
    .fits = [](const DecodeRequest& request) { return find_yolox_head(request).has_value(); },
    .objection = objection_to_yolox,
    .decode = decode_yolox};

}  // namespace dwell::vision
