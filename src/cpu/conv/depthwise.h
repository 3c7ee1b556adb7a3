// The routines of a depthwise convolution: a few output rows, a tile of columns and a block of
// channels at a time. A tile runs down all the rows, so that it finds all but its newest input row
// in L1, and each input column is loaded once for all the outputs that it touches.
//
// Float weights lie in blocks of one vector of channels: the bias, then the taps row by row.
//
// Groups that fit in a vector take the same walk. Each row then has taps for each input of a group,
// and is read once for each, with that input in all the lanes of its group.
//
// In 8 bits a block is four vectors, as many channels as a vector has bytes. The routine zips
// several input rows, so that one channel's taps of a column share a dot-product lane. A block
// holds four vectors of bias, four of scales, one that begins with the number of parts, and then
// for each part, group of rows and column four vectors of taps. A weight less its zero point may
// not fit in a signed byte; it is then the sum of several parts.
//
// NEON differs in two ways. With an unsigned dot product, a block with such a weight has one part,
// in which four vectors of magnitudes are followed by four of signs. With no dot product, a group
// is one row, and its taps are two vectors of 16-bit values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "cpu/conv/finish.h"
#include "cpu/target.h"

namespace dwell::cpu {

inline constexpr int kInt8DepthwiseHeaderVectors = 9;
/// In place of the number of parts.
inline constexpr int kMagnitudesAndSigns = -1;

/// The rows of bytes that a routine multiplies together.
inline int rows_per_group(const TargetFacts& target) {
  return target.byte_product == ByteProduct::widening ? 1 : target.dot_depth();
}

/// An input row. In 8 bits, a row of padding is one pixel with a pitch of 0.
struct Line {
  const std::byte* data = nullptr;
  int64_t pixel_pitch = 0;
};

struct DepthwiseRow {
  /// In float, only the window's rows that lie inside the image, from `first_line` on. In 8 bits
  /// all of them, and padding up to a whole group.
  const Line* lines = nullptr;
  int line_count = 0;
  int first_line = 0;
  int input_width = 0;
  int output_width = 0;
  /// Output x reads the columns first_column + x * stride + tap * dilation.
  int first_column = 0;
  int stride = 1;
  int dilation = 1;
  int taps = 0;
  /// The inputs of a group, which are as many as its outputs.
  int group_width = 1;
  /// In 8 bits, a pixel of the input's zero points.
  const std::byte* padding = nullptr;
  const std::byte* weights = nullptr;
  int64_t block_pitch = 0;
  Finish finish;
};

/// Rows that differ only in their lines and in where their results go.
using DepthwiseRows = std::span<const DepthwiseRow>;
using DepthwiseRoutine = void (*)(DepthwiseRows);

/// For one width of filter and stride. It needs each output's middle tap inside the image.
struct TunedDepthwise {
  int taps;
  int stride;
  DepthwiseRoutine routine;
};

struct DepthwiseRoutines {
  DepthwiseRoutine general;
  TunedDepthwise tuned[6];
  /// In float, takes the place of the general one for more than `kLongestPlainSum` taps.
  DepthwiseRoutine long_sums = nullptr;
  /// In float, for small groups and three taps at strides 1 and 2. Not on every target.
  DepthwiseRoutine grouped[2] = {};
  /// On a target without FMA, takes the place of the general and tuned ones for a reproducible
  /// node.
  DepthwiseRoutine emulated_fma = nullptr;
};

template <Target>
DepthwiseRoutines f32_depthwise_routines();
template <Target>
DepthwiseRoutines int8_depthwise_routines();

}  // namespace dwell::cpu
