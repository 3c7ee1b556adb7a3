#include "cpu/kernels/product.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace dwell::cpu {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

/// Strips are the blocks of an image whose channels are the columns.
Copier make_packer(const ProductRoutines& routines, Product::Side depth, Product::Side columns) {
  const Shape shape = {1, columns.size, depth.size, 1};
  const int64_t lanes = routines.lanes;
  return {routines.copy,
          {.shape = shape, .pitches = {0, columns.pitch, depth.pitch, 0}},
          {.shape = shape, .pitches = {0, (depth.size + 1) * lanes, lanes, 0}, .block = lanes}};
}

}  // namespace

Product::Product(const ProductRoutines& routines, Side depth, Side columns)
    : routines_(routines),
      depth_(static_cast<int32_t>(depth.size)),
      columns_(static_cast<int32_t>(columns.size)),
      strips_(ceil_div(columns.size, routines.lanes)),
      strip_bytes_((depth.size + 1) * routines.lanes * kFloatBytes),
      packer_(make_packer(routines, depth, columns)),
      block_(kMostRows) {
  std::iota(block_.begin(), block_.end(), 0);
}

void Product::pack(const std::byte* right, std::byte* packed) const {
  const int64_t bias_bytes = routines_.lanes * kFloatBytes;
  for (int64_t strip = 0; strip < strips_; ++strip) {
    const bool is_partial = (strip + 1) * routines_.lanes > columns_;
    std::memset(packed + (strip * strip_bytes_), 0, is_partial ? strip_bytes_ : bias_bytes);
  }
  packer_.run(right, packed + bias_bytes);
}

void Product::multiply(Matrix left, int64_t rows, const std::byte* packed, Matrix result,
                       Matrix addend) const {
  for (int64_t first = 0; first < rows; first += kMostRows) {
    const Segment segment{left.from_row(first).data, left.row_pitch, depth_};
    routines_.matrix.multiply(
        {.segments = &segment,
         .segment_count = 1,
         .pixels = block_.data(),
         .pixel_count = std::min(rows - first, kMostRows),
         .weights = packed,
         .strip_pitch = strip_bytes_,
         .finish = {.output = result.from_row(first).data,
                    .output_pitch = result.row_pitch,
                    .channels = columns_,
                    .residual_channels = addend.data != nullptr ? columns_ : 0,
                    .residual = addend.from_row(first).data,
                    .residual_pitch = addend.row_pitch}});
  }
}

Product::Side side_of(const Descriptor& stack, size_t from_end) {
  const size_t axis = stack.shape.size() - from_end;
  return {stack.shape[axis], stack.pitches[axis]};
}

int64_t pitch_of(const Descriptor& stack, size_t from_end) {
  if (from_end > stack.shape.size()) return 0;
  const Product::Side side = side_of(stack, from_end);
  return side.size == 1 ? 0 : side.pitch * static_cast<int64_t>(size_of(stack.dtype));
}

}  // namespace dwell::cpu
