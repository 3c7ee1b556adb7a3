// The walk over a depthwise tile's columns, which float and 8 bits share.
#pragma once

#include <algorithm>

#include "cpu/conv/depthwise.h"
#include "cpu/conv/finish.simd.h"

namespace dwell::cpu {
inline namespace DWELL_TARGET {

/// The window of the general routine, which reads it from the row.
inline constexpr int kAny = 0;

/// For each input column of the `kPixels` outputs from `x` on, in order: calls `load(column,
/// inside)` with its distance from the first, and `add(pixel, tap)` for each output that it
/// touches.
template <int kTaps, int kStride, int kPixels, class Load, class Add>
DWELL_INLINE void walk_columns(const DepthwiseRow& row, int x, Load load, Add add) {
  const auto width = static_cast<unsigned>(row.input_width);
  if constexpr (kTaps == kAny) {
    const int first = row.first_column + (x * row.stride);
    for (int tap = 0; tap < row.taps; ++tap) {
      unroll<kPixels>([&](auto pixel) DWELL_LAMBDA {
        const int column = (pixel * row.stride) + (tap * row.dilation);
        load(column, static_cast<unsigned>(first + column) < width);
        add(pixel, tap);
      });
    }
  } else {
    constexpr int kColumns = ((kPixels - 1) * kStride) + kTaps;
    const int first = row.first_column + (x * kStride);
    unroll<kColumns>([&](auto column) DWELL_LAMBDA {
      constexpr bool kAtEdge = column < kTaps / 2 || column >= kColumns - (kTaps / 2);
      load(column, !kAtEdge || static_cast<unsigned>(first + column) < width);
      unroll<kTaps>([&](auto tap) DWELL_LAMBDA {
        constexpr int kStart = column - tap;
        if constexpr (kStart >= 0 && kStart % kStride == 0 && kStart / kStride < kPixels) {
          add(Index<kStart / kStride>{}, tap);
        }
      });
    });
  }
}

/// Covers the rows with tiles of the first size, and what is left with the smaller ones.
template <template <int, int, int> class Tile, int kTaps, int kStride, int... kSizes>
void cover_rows(DepthwiseRows rows) {
  int x = 0;
  const auto cover = [&]<int kSize>(Index<kSize>) DWELL_LAMBDA {
    for (; x + kSize <= rows[0].output_width; x += kSize) Tile<kTaps, kStride, kSize>::run(rows, x);
  };
  (cover(Index<kSizes>{}), ...);
}

template <template <int, int, int> class Tile, int... kSizes>
DepthwiseRoutines depthwise_routines() {
  // The general routine shares no loads between columns, and gains little from wide tiles.
  constexpr int kWidest = std::max({kSizes...});
  // Seven taps are rare, so they get fewer sizes of tile.
  constexpr int kHalf = std::max(kWidest / 2, 2);
  return {cover_rows<Tile, kAny, kAny, std::min(4, kWidest), 1>,
          {{3, 1, cover_rows<Tile, 3, 1, kSizes...>},
           {3, 2, cover_rows<Tile, 3, 2, kSizes...>},
           {5, 1, cover_rows<Tile, 5, 1, kSizes...>},
           {5, 2, cover_rows<Tile, 5, 2, kSizes...>},
           {7, 1, cover_rows<Tile, 7, 1, kWidest, kHalf, 1>},
           {7, 2, cover_rows<Tile, 7, 2, kHalf, 1>}}};
}

}  // namespace DWELL_TARGET
}  // namespace dwell::cpu
