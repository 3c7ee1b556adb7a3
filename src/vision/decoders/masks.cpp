#include "vision/decoders/masks.h"

#include <algorithm>
#include <cmath>

namespace dwell::vision {

MaskPrototypes::MaskPrototypes(const DecodeRequest& request, const Grid& grid, bool takes_sigmoid)
    : framing_(*request.framing),
      grid_(grid),
      values_(real_output(request, grid.output)),
      takes_sigmoid_(takes_sigmoid) {}

std::vector<float> MaskPrototypes::sum_cells(const Crop& cells,
                                             std::span<const float> weights) const {
  std::vector<float> sums(cells.height * cells.width);
  const int64_t pitch = grid_.index(1, 0);
  for (int64_t y = 0; y < cells.height; ++y) {
    float* const row = &sums[y * cells.width];
    const int64_t first = (cells.top + y) * grid_.width + cells.left;
    for (int64_t channel = 0; const float weight : weights) {
      const float* const from = &values_.elements<float>()[grid_.index(first, channel++)];
      for (int64_t x = 0; x < cells.width; ++x) row[x] += weight * from[x * pitch];
    }
  }
  if (takes_sigmoid_) {
    for (float& sum : sums) sum = 1 / (1 + std::exp(-sum)) - 0.5F;
  }
  return sums;
}

std::optional<Mask> MaskPrototypes::mask_within(const Corners& box,
                                                std::span<const float> weights) const {
  const auto edge = [&](size_t corner) { return static_cast<int64_t>(std::ceil(box[corner])); };
  const int64_t width = edge(2) - edge(0);
  const int64_t height = edge(3) - edge(1);
  if (width == 0 || height == 0) return std::nullopt;
  const auto rows = grid_samples(framing_.down, grid_.height, edge(1), height);
  const auto columns = grid_samples(framing_.across, grid_.width, edge(0), width);
  Crop cells(rows.back().high + 1 - rows.front().low,
             columns.back().high + 1 - columns.front().low);
  cells.top = rows.front().low;
  cells.left = columns.front().low;
  const std::vector<float> sums = sum_cells(cells, weights);

  // There are fewer rows of cells than of pixels, so those are the ones to stretch.
  std::vector<float> stretched(cells.height * width);
  for (int64_t y = 0, place = 0; y < cells.height; ++y) {
    const int64_t start = y * cells.width - cells.left;
    for (const GridSample& x : columns) {
      stretched[place++] =
          sums[start + x.low] + (sums[start + x.high] - sums[start + x.low]) * x.weight;
    }
  }
  Mask mask{.left = edge(0), .top = edge(1), .pixels = Tensor(DType::boolean, {height, width})};
  const std::span<uint8_t> pixels = mask.pixels.elements<uint8_t>();
  for (uint8_t* to = pixels.data(); const GridSample& y : rows) {
    const float* const above = &stretched[(y.low - cells.top) * width];
    const float* const below = &stretched[(y.high - cells.top) * width];
    to = std::transform(above, above + width, below, to, [weight = y.weight](float a, float b) {
      return static_cast<uint8_t>(a + (b - a) * weight > 0);
    });
  }
  return std::ranges::find(pixels, 1) != pixels.end() ? std::optional(mask) : std::nullopt;
}

}  // namespace dwell::vision
