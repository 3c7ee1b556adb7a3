#include "cpu/kernels/product.h"
#include "cpu/conv/matrix_tiles.h"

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

Product::Product(const ProductRoutines& routines, Side depth, Side columns, bool reproducible)
    : routines_(routines),
      depth_(static_cast<int32_t>(depth.size)),
      columns_(static_cast<int32_t>(columns.size)),
      reproducible_(reproducible),
      strips_(ceil_div(columns.size, routines.lanes)),
      strip_bytes_((depth.size + 1) * routines.lanes * kFloatBytes),
      packer_(make_packer(routines, depth, columns)),
      block_(kMostRows) {
  std::iota(block_.begin(), block_.end(), 0);
  if (!routines.uses_tiles()) return;
  const int64_t steps = ceil_div(depth.size, 2);
  tiles_ = even_tiles(steps, routines.lanes);
  tiles_.spacing = 1;
  tile_steps_ = round_up(steps, tiles_.steps);
}

void Product::pack(const std::byte* right, std::byte* packed) const {
  const int64_t bias_bytes = routines_.lanes * kFloatBytes;
  for (int64_t strip = 0; strip < strips_; ++strip) {
    const bool is_partial = (strip + 1) * routines_.lanes > columns_;
    std::memset(packed + (strip * strip_bytes_), 0, is_partial ? strip_bytes_ : bias_bytes);
  }
  packer_.run(right, packed + bias_bytes);
  if (!routines_.uses_tiles()) return;
  const int64_t used = ceil_div(depth_, 2);
  for (int64_t strip = 0; strip < strips_; ++strip) {
    std::byte* steps = packed + (strip * strip_bytes_) + bias_bytes;
    routines_.matrix.round_steps(steps, depth_);
    std::memset(steps + (used * bias_bytes), 0, (tile_steps_ - used) * bias_bytes);
  }
}

int64_t Product::scratch_bytes() const {
  // The rounded rows, and the routine's copy of those that are too few for a tile.
  return routines_.uses_tiles() ? (kMostRows + routines_.lanes) * tile_rows(tile_steps_).pitch : 0;
}

Segment Product::round_rows(Matrix left, int64_t rows, std::byte* rounded) const {
  const int64_t pitch = tile_rows(tile_steps_).pitch;
  routines_.matrix.stage({left.data, left.row_pitch, rounded, pitch, rows, depth_});
  const int64_t used = ceil_div(depth_, 2);
  for (int64_t row = 0; row < rows && used < tile_steps_; ++row) {
    std::memset(rounded + (row * pitch) + (used * kFloatBytes), 0,
                (tile_steps_ - used) * kFloatBytes);
  }
  return {rounded, pitch, static_cast<int32_t>(tile_steps_)};
}

void Product::multiply(Matrix left, int64_t rows, const std::byte* packed, Matrix result,
                       Matrix addend, std::byte* scratch) const {
  for (int64_t first = 0; first < rows; first += kMostRows) {
    const int64_t count = std::min(rows - first, kMostRows);
    const Segment segment = routines_.uses_tiles()
                                ? round_rows(left.from_row(first), count, scratch)
                                : Segment{left.from_row(first).data, left.row_pitch, depth_};
    routines_.matrix.multiply(
        {.segments = &segment,
         .segment_count = 1,
         .pixels = block_.data(),
         .pixel_count = count,
         .weights = packed,
         .strip_pitch = strip_bytes_,
         .rows = routines_.uses_tiles() ? scratch + (kMostRows * segment.pixel_pitch) : nullptr,
         .tiles = tiles_,
         .finish = {.output = result.from_row(first).data,
                    .output_pitch = result.row_pitch,
                    .channels = columns_,
                    .residual_channels = addend.data != nullptr ? columns_ : 0,
                    .residual = addend.from_row(first).data,
                    .residual_pitch = addend.row_pitch,
                    .reproducible = reproducible_}});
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
