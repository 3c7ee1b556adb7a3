// The host's side of im2col.cl: how a convolution's input becomes the rows of a matrix.
#pragma once

#include "gpu/code/epilogue.h"
#include "ops/nn/window.h"

namespace dwell::gpu {

class Im2col {
 public:
  /// What the convolution multiplies. `head`, if any, is the elementwise fused call that makes its
  /// input: from units of the same type, or by quantizing one float at a time.
  Im2col(const Call& conv, const CodegenContext& context, const FusedCall* head = nullptr);
  /// For a depthwise layer: column k is the channel that output channel k reads.
  static Im2col pixels(const Call& conv, const CodegenContext& context);
  /// One element at a time.
  static Im2col elements(const Call& conv, const CodegenContext& context);
  /// The same, for one row of the window at each row of the input.
  static Im2col along_rows(const Call& conv, const CodegenContext& context);
  /// The rest of the window, over an image that holds those rows as its pixels.
  static Im2col down_columns(const Call& conv, const CodegenContext& context,
                             const Descriptor& rows);

  bool is_vector() const { return is_vector_; }
  /// Whether a pixel's units are neighbours in memory.
  bool has_runs() const { return is_vector_ || (is_plain() && pieces_[0].image.pitches[1] == 1); }
  /// About how many it takes to read a unit one element at a time.
  double element_instructions() const;
  /// Whether the columns are the channels of one pixel, in order.
  bool is_plain() const;
  /// Whether the rows of all output channels are units in memory, which need no work on the way.
  bool can_be_copied() const {
    return is_vector_ && !is_ragged() && groups_ == 1 && head_ == nullptr;
  }
  int64_t taps() const { return window_[0].size * window_[1].size; }
  /// The columns under each tap.
  int64_t tap_depth() const { return tap_depth_; }
  /// The steps of tiles.cl that a row fills.
  int64_t steps() const;
  /// For each column, the index of its weight among those of an output channel, or -1.
  Shape columns() const;

  /// Adds im2col.cl and all that it needs. sums.cl must be there.
  void add_to(Source& source) const;

 private:
  /// Part of the input's channels.
  struct Piece {
    Descriptor image;
    /// Its first column within a tap, and how many columns lie between that and its first channel.
    int64_t column = 0;
    int64_t lead = 0;
  };

  bool can_load_units(const CodegenContext& context) const;
  bool is_ragged() const;
  /// What `input_element` makes of the element at `index` of `tensor`.
  std::string element() const;
  void lay_out(bool is_vector);
  void add_locators(Source& source) const;

  const Node& node_;
  const FusedCall* head_;
  Type type_;
  int64_t unit_;
  WindowAxes window_;
  bool is_transposed_;
  int64_t groups_;
  std::vector<Piece> pieces_;
  bool is_vector_ = false;
  int64_t tap_depth_ = 0;
  /// How many columns each channel fills.
  int64_t repeats_ = 1;
  /// How many taps of the convolution's window lie side by side in each pixel.
  int64_t joined_taps_ = 1;
};

/// Whether the fused call only quantizes floats, in a way that `Im2col` can do as it reads them.
bool is_plain_quantization(const FusedCall& fused);

}  // namespace dwell::gpu
