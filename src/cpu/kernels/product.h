// Plain matrix products on the convolutions' routine, for which the right matrix is packed into
// strips with a bias of zero.
#pragma once

#include <vector>

#include "cpu/conv/matrix.h"
#include "cpu/kernels/copy.h"

namespace dwell::cpu {

struct ProductRoutines {
  int lanes = 0;
  MatrixRoutines matrix;
  CopyRoutines copy;

  template <Target kTarget>
  static ProductRoutines of() {
    return {facts_of(kTarget).lanes, f32_matrix_routines<kTarget>(), copy_routines<kTarget>()};
  }
  /// These round both matrices to bf16.
  template <Target kTarget>
  static ProductRoutines on_tiles(CopyRoutines copy) {
    return {facts_of(kTarget).lanes, bf16_tile_routines<kTarget>(), copy};
  }

  bool uses_tiles() const { return matrix.round_steps != nullptr; }
};

/// Rows of adjacent elements.
struct Matrix {
  std::byte* data = nullptr;
  /// In bytes.
  int64_t row_pitch = 0;

  Matrix from_row(int64_t row) const { return {data + (row * row_pitch), row_pitch}; }
  Matrix from_column(int64_t column) const {
    return {data + (column * int64_t{sizeof(float)}), row_pitch};
  }
};

class Product {
 public:
  /// The routine counts steps and columns in 32 bits.
  static constexpr int64_t kLongestSide = int64_t{1} << 28;

  /// So many rows stay in the cache while all strips pass over them.
  static constexpr int64_t kMostRows = 96;

  /// One axis of the right matrix. The pitch is in elements.
  struct Side {
    int64_t size;
    int64_t pitch;
  };

  Product(const ProductRoutines& routines, Side depth, Side columns, bool reproducible = false);

  int64_t packed_bytes() const { return strips_ * strip_bytes_; }
  void pack(const std::byte* right, std::byte* packed) const;
  /// Only a product on tiles needs any.
  int64_t scratch_bytes() const;
  /// An `addend` without data is none.
  void multiply(Matrix left, int64_t rows, const std::byte* packed, Matrix result,
                Matrix addend = {}, std::byte* scratch = nullptr) const;

 private:
  Segment round_rows(Matrix left, int64_t rows, std::byte* rounded) const;

  ProductRoutines routines_;
  int32_t depth_;
  int32_t columns_;
  bool reproducible_;
  int64_t strips_;
  int64_t strip_bytes_;
  Copier packer_;
  TileForm tiles_;
  /// On tiles, the steps of a row with its padding.
  int64_t tile_steps_ = 0;
  /// 0, 1, 2 and so on.
  std::vector<int32_t> block_;
};

/// Calls `body(matrix, rows)` for the rows of a stack of matrices that are one task's share, at
/// most `most` at a time, after `begin(matrix)` for each matrix. A task so meets few matrices.
template <class Begin, class Body>
void for_each_share(const Frame& frame, Interval share, int64_t rows_each, int64_t most,
                    Begin begin, Body body) {
  for (int64_t matrix = share.begin / rows_each; matrix * rows_each < share.end; ++matrix) {
    const int64_t first = std::max<int64_t>(share.begin - (matrix * rows_each), 0);
    const int64_t count = std::min(share.end - (matrix * rows_each), rows_each) - first;
    begin(matrix);
    for (int64_t part = 0, parts = ceil_div(count, most); part < parts; ++part) {
      if (frame.stop.is_set()) return;
      const Interval rows = piece_of(count, part, parts);
      body(matrix, Interval{first + rows.begin, first + rows.end});
    }
  }
}

/// The side of each matrix that is `from_end` axes from the end, where the last is 1.
Product::Side side_of(const Descriptor& stack, size_t from_end);
/// In bytes, and 0 along an axis that the tensor lacks or broadcasts.
int64_t pitch_of(const Descriptor& stack, size_t from_end);

}  // namespace dwell::cpu
