#pragma once

#include "cpu/chain/column.h"
#include "cpu/stage.h"

namespace dwell::cpu {

/// A stage's call as a member of a chain.
struct Link {
  /// The call's kernel must be a `StageKernel`.
  Link(const Call& stage_call, Precision precision);

  const StageKernel& kernel() const { return static_cast<const StageKernel&>(*call->kernel); }
  /// The rows that it makes when it is asked for these.
  Interval whole_steps(Interval asked) const {
    const int64_t step = footprint.row_step;
    if (step == 1 || asked.size() <= 0) return asked;
    return {asked.begin / step * step, std::min(round_up(asked.end, step), rows)};
  }
  /// The rows of the previous link's output that these output rows need.
  Interval reach(Interval output_rows) const;
  /// Bytes from one pixel to the next in a ring that holds this many output channels.
  int64_t ring_pixel_pitch(int64_t ring_channels) const;

  /// The plan's own call, or `column`'s.
  const Call* call;
  std::shared_ptr<const ColumnCall> column;
  Footprint footprint;
  /// The size of what the stage computes. For one that reduces, that is its input's rows.
  int64_t images;
  int64_t channels;
  int64_t rows;
  int64_t width;
  int64_t element_bytes;
  /// For one image on one thread.
  double cycles;
  /// The output goes to a ring, for the next link alone.
  bool hidden = false;
};

}  // namespace dwell::cpu
