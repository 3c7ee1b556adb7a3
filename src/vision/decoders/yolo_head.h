// What the YOLOs' heads share: one table with a row for each anchor or object, whose last columns
// may hold a mask's weights, keypoints or an angle.
#pragma once

#include "vision/decoders/candidates.h"
#include "vision/decoders/outputs.h"

namespace dwell::vision {

struct YoloHead {
  size_t output = 0;
  bool is_transposed = false;
  /// The columns of class scores. A head that names each row's class has none.
  int64_t classes = 0;
  int64_t extra_columns = 0;
  int64_t keypoint_values = 0;
  std::optional<Grid> prototypes;
  /// YOLOv5 scales a mask's weights by the objectness, and interpolates the sigmoid of their sums.
  bool has_v5_masks = false;
};

struct RowForm {
  /// The columns ahead of the scores or the extras.
  int64_t leading = 4;
  bool scores_classes = true;
  bool is_transposed = false;
};

/// Nothing unless the outputs are one such table, with prototypes if `request.extra` needs them.
std::optional<YoloHead> find_head(const DecodeRequest& request, const RowForm& form);

/// The cells of a feature map that is `stride` times smaller than the input.
int64_t cells_at(const Framing& framing, int64_t stride);
/// Whether so many rows are one for each cell of a feature pyramid over the input.
bool is_one_per_cell(int64_t rows, const Framing& framing);

/// Exports for TFLite give shares of the input, and others pixels. Which of them a column of x and
/// the next of y hold shows in the highest, as anchors cover the whole input.
Units units_of(const Table& table, int64_t x_column, const Framing& framing);

/// An objection if the head is known to give pixels, and the table's boxes are shares of the input.
std::string_view objection_to_shares(const DecodeRequest& request, const YoloHead& head);

/// From rows that start with a box's centre and size, an objectness and a score for each class.
std::vector<Candidate> by_objectness(const Table& table, int64_t classes,
                                     const DecodeRequest& request);

/// Places the candidates in the frame, with their extras. One whose mask is empty is dropped.
Decoded with_extras(std::span<const Candidate> candidates, const Table& table, const YoloHead& head,
                    Units units, const DecodeRequest& request);

}  // namespace dwell::vision
