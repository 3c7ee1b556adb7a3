// What Winograd's kernels in float and in 8 bits share: which layers they take, and their tiles.
#pragma once

#include <span>

#include "cpu/conv/epilogue.h"
#include "cpu/conv/geometry.h"
#include "cpu/conv/winograd.h"

namespace dwell::cpu::winograd {

/// Enough tiles to hide reading the filters, and few enough for their products to stay in L2.
inline constexpr int64_t kBlockTiles = 24;

/// Whether it is a dense 3x3 convolution with enough channels, and channels-last.
bool suits(const Request& request);

/// The tiles of an area, row by row.
class Tiles {
 public:
  Tiles(const ConvGeometry& geometry, Area area)
      : geometry_(geometry),
        area_(area),
        across_(ceil_div(geometry.columns.output_size, kOutputs)) {}

  int64_t count() const { return across_ * ceil_div(area_.rows.size(), kOutputs); }
  /// The size of even blocks of at most `kBlockTiles`.
  int64_t block() const { return ceil_div(count(), ceil_div(count(), kBlockTiles)); }
  bool begins_row(int64_t tile) const { return tile % across_ == 0; }
  Interval rows_of(int64_t tile) const;
  InputTile input(const Rows& image, int64_t tile) const;
  OutputTile output(const Epilogue& epilogue, std::span<const Rows> inputs, const Rows& image,
                    int64_t tile) const;

 private:
  const ConvGeometry& geometry_;
  Area area_;
  int64_t across_;
};

}  // namespace dwell::cpu::winograd
