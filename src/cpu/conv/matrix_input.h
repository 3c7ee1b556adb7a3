// How a convolution's input becomes the segments of matrix.h.
//
// A pointwise layer reads its input in place. Any other first stages the rows that it needs in
// scratch space: with their padding, and widened or rounded if the arithmetic wants that. A window
// is then the same few runs of bytes for every pixel, and the routine has no borders to test.
#pragma once

#include <span>
#include <vector>

#include "cpu/conv/geometry.h"
#include "cpu/conv/matrix.h"
#include "plan/plan.h"

namespace dwell::cpu {

/// An input with no more channels than this is an image, and is read in whatever form it has.
inline constexpr int64_t kImageChannels = 4;

enum class Arithmetic : uint8_t { f32, bf16, int8 };

struct MatrixFormat {
  Arithmetic arithmetic;
  Target target;
  MatrixRoutines routines;

  bool uses_tiles() const { return is_compiled_for(static_cast<size_t>(target), SourceKind::tile); }
  int64_t lanes() const { return facts_of(target).lanes; }
  /// The inputs in one step.
  int64_t depth() const {
    if (arithmetic == Arithmetic::int8) return facts_of(target).dot_depth();
    return arithmetic == Arithmetic::bf16 ? 2 : 1;
  }
  /// Whether the routine reads another element type than the tensor's.
  bool converts() const { return depth() == 2; }
  /// Whether 8-bit weights are packed in 16 bits, where they fit without their zero point.
  bool has_wide_weights() const {
    return arithmetic == Arithmetic::int8 && facts_of(target).byte_product == ByteProduct::pairs;
  }
  /// For this many inputs, in whole steps.
  int64_t strip_bytes(int64_t inputs) const {
    if (arithmetic != Arithmetic::int8) return lanes() * 4 * (1 + (inputs / depth()));
    return lanes() * round_up(12 + (has_wide_weights() ? 2 * inputs : inputs), 4);
  }
  /// What one step of one vector costs, where a float32 one costs 1.
  double step_cost() const;
};

/// A segment, apart from where the rows are.
struct Run {
  /// In place: the call's input and the first channel of a group. Staged: unused.
  int input = 0;
  int64_t channel = 0;
  /// Staged: rows below the window's first, and bytes from the start of such a row.
  int64_t row = 0;
  int64_t offset = 0;
  int32_t steps = 0;
  int32_t summed_bytes = 0;
};

/// What the outputs of one row phase and one column phase read.
struct Gathering {
  std::vector<Run> runs;
  /// For each input of each step, its weight's index in [C / groups, kH, kW], or -1 for none.
  std::vector<int32_t> weight_order;
};

class MatrixInput {
 public:
  enum class Mode : uint8_t {
    in_place,
    interleaved,  ///< staged channels-last
    planes,       ///< staged with each row's channels apart, as a planar image arrives
  };

  MatrixInput(const Call& call, const ConvGeometry& geometry, const MatrixFormat& format);

  Mode mode() const { return mode_; }
  int64_t row_pitch() const { return row_pitch_; }
  Gathering gather(const Phase& rows, const Phase& columns) const;
  /// The `pixels` of a block of this many output rows.
  std::vector<int32_t> pixel_places(const Phase& rows, const Phase& columns, int64_t count) const;

  /// For this many input rows.
  int64_t staging_bytes(int64_t rows) const;
  /// `rows` may reach into the padding.
  void stage(std::span<const Rows> inputs, Interval rows, std::byte* staged) const;
  /// The end of the rows from `rows.begin` on that one block can read.
  int64_t run_end(std::span<const Rows> inputs, Interval rows) const;
  /// Makes the segments of one group for the windows whose first row is `row`. If the input is
  /// staged, that counts from the first staged row.
  void locate(std::span<const Run> runs, std::span<const Rows> inputs, const std::byte* staged,
              int64_t row, int64_t group, Segment* segments) const;

 private:
  /// One of the tensors that make up the input's channels.
  struct Piece {
    int input;
    int64_t channels;
    int64_t first_channel;
    int64_t first_staged;
  };

  Gathering gather_in_place() const;
  void fill_padding(std::byte* to, int64_t bytes) const;
  void stage_row(const Rows& source, const Piece& piece, int64_t y, std::byte* row) const;

  ConvGeometry geometry_;
  MatrixFormat format_;
  Mode mode_ = Mode::interleaved;
  std::vector<Piece> pieces_;
  /// For each staged channel, the input's channel, or -1.
  std::vector<int32_t> staged_channels_;
  Interval columns_;
  // The staged form, in bytes.
  int64_t element_;
  int64_t pixel_pitch_ = 0;
  int64_t channel_pitch_ = 0;
  int64_t row_pitch_ = 0;
  bool stages_colors_ = false;
  uint8_t zero_point_ = 0;
};

/// Planes are summed in another order than pixels. Only a model's input lies the same way on every
/// instruction set.
bool may_stage_planes(const Node& conv);

}  // namespace dwell::cpu
