// A transposed convolution is a set of plain ones: the outputs that lie a stride apart all use the
// same few taps. Describing both kinds as such phases lets them share every routine.
#pragma once

#include <vector>

#include "base/small_vector.h"
#include "cpu/rows.h"
#include "ops/nn/conv.h"

namespace dwell::cpu {

/// Along one axis: output `first + j * output_step` reads, with filter index `taps[t]`, the input
/// at `j * input_step + offset + t * dilation`.
struct Phase {
  int64_t first = 0;
  int64_t count = 0;
  int64_t output_step = 1;
  int64_t input_step = 1;
  int64_t offset = 0;
  int64_t dilation = 1;
  SmallVector<int64_t, 5> taps;

  int64_t tap_count() const { return std::ssize(taps); }
};

struct ConvAxis {
  WindowAxis window;
  bool transposed = false;
  int64_t input_size = 0;
  int64_t output_size = 0;

  /// Phase p begins at output p.
  std::vector<Phase> phases() const;
  /// The inputs that these outputs read, padding included.
  Interval span(Interval outputs) const;
  /// For each output, the part of its span that is inside the input.
  std::vector<Interval> reach() const;
  /// For each output of a plain convolution, a bit for each tap that is not in the padding.
  std::vector<uint32_t> taps_inside() const;
  bool is_pointwise() const { return window == WindowAxis{} && input_size == output_size; }
};

struct ConvGeometry {
  explicit ConvGeometry(const Node& conv);

  bool is_pointwise() const { return rows.is_pointwise() && columns.is_pointwise(); }
  /// The mean number of taps that an output uses.
  double taps_per_output() const;

  ConvAxis rows;
  ConvAxis columns;
  int64_t images;
  int64_t groups;
  /// Per group.
  int64_t inputs;
  int64_t outputs;
};

}  // namespace dwell::cpu
