#include "cpu/conv/winograd_tiles.h"

#include <algorithm>

namespace dwell::cpu::winograd {

bool suits(const Request& request) {
  // With fewer channels the transforms cost what the multiplies save.
  constexpr int64_t kLeastChannels = 16;
  const Conv& op = *request.node.as<Conv>();
  const Shape& weights = request.node.inputs[Conv::kWeights]->shape;
  return request.layout == Layout::channels_last && !op.transposed && op.groups == 1 &&
         op.window.is_plain_3x3() && std::min(weights[0], weights[1]) >= kLeastChannels;
}

Interval Tiles::rows_of(int64_t tile) const {
  const int64_t y = area_.rows.begin + (tile / across_ * kOutputs);
  return {y, std::min(y + kOutputs, area_.rows.end)};
}

InputTile Tiles::input(const Rows& image, int64_t tile) const {
  InputTile result{.first_column = static_cast<int>((tile % across_ * kOutputs) -
                                                    geometry_.columns.window.pad_begin),
                   .width = static_cast<int>(geometry_.columns.input_size),
                   .channels = static_cast<int>(geometry_.inputs)};
  const Interval span = geometry_.rows.span(rows_of(tile));
  for (int64_t y = std::max<int64_t>(span.begin, 0);
       y < std::min(span.end, geometry_.rows.input_size); ++y) {
    result.lines[y - span.begin] = {image.at(y), image.pixel_pitch};
  }
  return result;
}

OutputTile Tiles::output(const Epilogue& epilogue, std::span<const Rows> inputs, const Rows& image,
                         int64_t tile) const {
  const Interval rows = rows_of(tile);
  const int64_t x = tile % across_ * kOutputs;
  OutputTile result;
  result.rows = static_cast<int>(rows.size());
  result.columns = static_cast<int>(std::min<int64_t>(kOutputs, geometry_.columns.output_size - x));
  for (int row = 0; row < result.rows; ++row) {
    result.finishes[row] = epilogue.finish(inputs, image, rows.begin + row, x, 1, area_.channels);
  }
  return result;
}

}  // namespace dwell::cpu::winograd
