#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "cpu/conv/finish.h"
#include "cpu/stage.h"
#include "ops/math/program.h"

namespace dwell::cpu {

/// A convolution's epilogue, cut into what its routine applies in registers and the rest.
struct EpilogueParts {
  /// SiLU and GELU are faster in `rest`, but that needs the sums stored in float32.
  explicit EpilogueParts(const Node& conv, bool stores_bfloat16 = false);

  /// The index of the input that is added first, or -1.
  int residual = -1;
  /// The same for a constant for each channel, where an 8-bit sum becomes a float.
  int shift = -1;
  Activation activation = Activation::none;
  /// The instruction behind `activation`.
  Instruction activator;
  /// Behind an 8-bit sum: the step that gives each channel its range, and the input that then gives
  /// it its zero point.
  std::optional<Instruction> scaler;
  int zero_points = -1;
  Program rest;
};

/// Gives a convolution's routines their `Finish`, and runs the rest of the epilogue while the rows
/// are still in cache.
class Epilogue {
 public:
  /// A routine may see several `copies` of the channels, side by side.
  Epilogue(const Call& call, Context& context, int64_t copies = 1);

  /// For the pixels `x`, `x + step`, ... of row `y`, and channels that lie side by side.
  Finish finish(std::span<const Rows> inputs, const Rows& output, int64_t y, int64_t x,
                int64_t step, Interval channels) const;
  /// The end of the rows from `rows.begin` on that one `Finish` can cover.
  int64_t run_end(std::span<const Rows> inputs, const Rows& output, Interval rows) const;

  void run_rest(std::span<const Rows> inputs, const Rows& output, Area area,
                std::byte* scratch) const {
    if (rest_) rest_->compute(inputs, output, area, scratch);
  }
  int64_t scratch_bytes() const { return rest_ ? rest_->scratch_bytes() : 0; }

 private:
  /// Where the bytes have a scale of 1, each channel's own factor and zero point can take its
  /// place.
  void merge_channel_ranges();

  Finish settings_;
  int residual_ = -1;
  int64_t width_;
  std::vector<float> shifts_;
  std::vector<float> slopes_;
  std::vector<float> factors_;
  std::vector<int32_t> offsets_;
  std::vector<float> channel_scales_;
  std::vector<float> channel_zero_points_;
  std::unique_ptr<Stage> rest_;
};

}  // namespace dwell::cpu
