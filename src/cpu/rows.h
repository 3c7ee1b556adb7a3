#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "graph/descriptor.h"

namespace dwell::cpu {

/// From `begin` up to, but without, `end`.
struct Interval {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

/// Whole rows of some channels of one image.
struct Area {
  Interval rows;
  Interval channels;
};

/// One image in memory, or a ring that holds its latest rows. Pitches are in bytes, and are 0 along
/// an axis of size 1, so that it broadcasts. But the pixels of a lone column are a run, a row
/// apart.
struct Rows {
  static constexpr int kUnblocked = 30;

  std::byte* data = nullptr;
  int64_t row_pitch = 0;
  int64_t pixel_pitch = 0;
  int64_t block_pitch = 0;
  /// 2^block_shift channels lie side by side: 1 when planar, and all of them when channels-last.
  int block_shift = kUnblocked;
  int element_bytes = 0;
  /// If not 0, row y is in slot (y - first_row) % ring.
  int32_t ring = 0;
  int32_t first_row = 0;

  /// The first image of a tensor of rank 4 or less, whose missing leading axes count as 1. `data`
  /// is left null.
  static Rows of(const Descriptor& tensor);

  int64_t slot(int64_t y) const {
    return ring == 0 ? y : static_cast<uint32_t>(y - first_row) % static_cast<uint32_t>(ring);
  }

  /// The first pixel of row `y`.
  template <class T = std::byte>
  T* at(int64_t y, int64_t channel = 0) const {
    const int64_t block = channel >> block_shift;
    return reinterpret_cast<T*>(data + (slot(y) * row_pitch) + (block * block_pitch) +
                                ((channel - (block << block_shift)) * element_bytes));
  }

  /// The end of the channels that lie side by side from `channels.begin` on.
  int64_t adjacent_end(Interval channels) const {
    return std::min(channels.end, ((channels.begin >> block_shift) + 1) << block_shift);
  }

  /// The end of the rows from `rows.begin` on whose `width` pixels form one evenly spaced run.
  int64_t run_end(Interval rows, int64_t width) const {
    if (row_pitch != width * pixel_pitch) return rows.begin + 1;
    return ring == 0 ? rows.end : std::min(rows.end, rows.begin + ring - slot(rows.begin));
  }
};

}  // namespace dwell::cpu
