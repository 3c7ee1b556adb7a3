#pragma once

#include <algorithm>
#include <span>

#include "cpu/chain/link.h"

namespace dwell::cpu {

/// How a chain's work is cut up. A task is one band of rows of one slice of channels of one image.
struct Schedule {
  int64_t bands = 1;
  int64_t slices = 1;
  /// Slices begin at multiples of this.
  int64_t channel_step = 1;
  /// The last link makes this many rows at a time.
  int64_t stride_rows = 1;
  /// The estimated time, with memory traffic and the barrier.
  double cycles = 0;

  /// The rows that `link` makes at a time, to keep pace with `last`.
  int64_t stride_of(const Link& link, const Link& last) const {
    return std::min(link.rows, ceil_div(stride_rows * link.rows, last.rows));
  }
  Interval band(int64_t index, int64_t rows) const {
    return {rows * index / bands, rows * (index + 1) / bands};
  }
  Interval slice(int64_t index, int64_t channels) const;
  int64_t widest_slice(int64_t channels) const;
};

/// The cheapest schedule by the cost model.
Schedule schedule_chain(std::span<const Link> links, int threads);

}  // namespace dwell::cpu
