#include "cpu/conv/depthwise_stage.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "cpu/conv/depthwise_pack.h"
#include "cpu/conv/epilogue.h"

namespace dwell::cpu {
namespace {

constexpr int64_t kBatchRows = 8;

template <class T>
void double_each(const std::byte* from, int64_t count, std::byte* to) {
  const auto* __restrict source = reinterpret_cast<const T*>(from);
  auto* __restrict twice = reinterpret_cast<T*>(to);
  for (int64_t index = 0; index < count; ++index)
    twice[2 * index] = twice[(2 * index) + 1] = source[index];
}

class DepthwiseStage final : public Stage {
 public:
  DepthwiseStage(const Call& call, Target target, DepthwiseRoutine routine, Context& context)
      : geometry_(*call.node),
        routine_(routine),
        epilogue_(call, context),
        row_phases_(geometry_.rows.phases()),
        column_phases_(geometry_.columns.phases()),
        block_channels_(depthwise_block(*call.node, target)),
        element_bytes_(static_cast<int64_t>(size_of(call.inputs[0].dtype))) {
    const TargetFacts& facts = facts_of(target);
    for (const Phase& rows : row_phases_) {
      for (const Phase& columns : column_phases_) {
        Shape form = {facts.lanes, rows_per_group(facts), rows.tap_count()};
        form.insert(form.end(), rows.taps.begin(), rows.taps.end());
        form.insert(form.end(), columns.taps.begin(), columns.taps.end());
        filters_.push_back(context.packed(*call.node, std::move(form), [&](Slab& slab) {
          return pack_depthwise(*call.node, target, rows, columns, slab);
        }));
      }
    }
    const int64_t channels = geometry_.groups * geometry_.outputs;
    if (call.inputs[0].dtype == DType::u8) {
      line_group_ = rows_per_group(facts);
      padding_pixel_ = zero_point_pixel(*call.node, channels);
    }
    if (geometry_.outputs > geometry_.inputs)
      repeated_bytes_ = geometry_.columns.input_size * channels * element_bytes_;
    // Rows of bytes stay in L1 anyway, and a transposed convolution's each have their own weights.
    const bool one_by_one = element_bytes_ == 1 || geometry_.rows.transposed || repeated_bytes_ > 0;
    batch_rows_ = one_by_one ? 1 : kBatchRows;
    lines_per_row_ = round_up(geometry_.rows.window.size, line_group_);
    lines_offset_ = batch_rows_ * int64_t{sizeof(DepthwiseRow)};
    repeated_offset_ = lines_offset_ + (batch_rows_ * lines_per_row_ * int64_t{sizeof(Line)});
  }

  int64_t scratch_bytes() const override {
    return std::max(repeated_offset_ + (lines_per_row_ * repeated_bytes_),
                    epilogue_.scratch_bytes());
  }

  void compute(std::span<const Rows> inputs, const Rows& output, Area area,
               std::byte* scratch) const override {
    for (int64_t y = area.rows.begin; y < area.rows.end; y += batch_rows_) {
      const Interval batch = {y, std::min(y + batch_rows_, area.rows.end)};
      for (Interval run = area.channels; run.size() > 0; run = {run.end, area.channels.end}) {
        run.end = output.adjacent_end(run);
        for (const Phase& columns : column_phases_) {
          compute_batch(inputs, output, {batch, run}, columns, scratch);
        }
      }
      epilogue_.run_rest(inputs, output, {batch, area.channels}, scratch);
    }
  }

 private:
  void compute_batch(std::span<const Rows> inputs, const Rows& output, Area area,
                     const Phase& columns, std::byte* scratch) const {
    const Phase& phase = row_phases_[area.rows.begin % row_phases_[0].output_step];
    const Tensor& filter = filters_[(phase.first * column_phases_.size()) + columns.first];
    const int64_t block_pitch = filter.shape()[1];
    const DepthwiseRow shared{
        .input_width = static_cast<int>(geometry_.columns.input_size),
        .output_width = static_cast<int>(columns.count),
        .first_column = static_cast<int>(columns.offset),
        .stride = static_cast<int>(columns.input_step),
        .dilation = static_cast<int>(columns.dilation),
        .taps = static_cast<int>(columns.tap_count()),
        .group_width = static_cast<int>(geometry_.inputs),
        .padding = padding_pixel_.empty() ? nullptr : &padding_pixel_[area.channels.begin],
        .weights = static_cast<const std::byte*>(filter.data()) +
                   (area.channels.begin / block_channels_ * block_pitch),
        .block_pitch = block_pitch};
    const std::span rows(reinterpret_cast<DepthwiseRow*>(scratch), area.rows.size());
    auto* lines = reinterpret_cast<Line*>(scratch + lines_offset_);
    int64_t y = area.rows.begin;
    int64_t source = (y / phase.output_step * phase.input_step) + phase.offset;
    for (DepthwiseRow& row : rows) {
      std::construct_at(&row, shared);
      row.finish =
          epilogue_.finish(inputs, output, y++, columns.first, columns.output_step, area.channels);
      find_lines(row, lines, inputs[0], phase, source, area.channels, scratch);
      lines += lines_per_row_;
      source += phase.input_step;
    }
    routine_(rows);
  }

  /// Fills `lines` for the window whose first input row is `y`.
  void find_lines(DepthwiseRow& row, Line* lines, const Rows& input, const Phase& phase, int64_t y,
                  Interval channels, std::byte* scratch) const {
    const Line padding = {row.padding, 0};
    int count = 0;
    for (int64_t tap = 0; tap < phase.tap_count(); ++tap, y += phase.dilation) {
      if (y >= 0 && y < geometry_.rows.input_size) {
        lines[count++] =
            repeated_bytes_ == 0
                ? Line{input.at(y, channels.begin), input.pixel_pitch}
                : repeat_channels(input, y, channels,
                                  scratch + repeated_offset_ + (tap * repeated_bytes_));
      } else if (element_bytes_ == 1) {
        lines[count++] = padding;
      } else if (y < 0) {
        ++row.first_line;
      }
    }
    while ((count & (line_group_ - 1)) != 0) lines[count++] = padding;
    row.lines = lines;
    row.line_count = count;
  }

  /// With a depth multiplier, copies a row so that each output channel has an input of its own.
  Line repeat_channels(const Rows& input, int64_t y, Interval channels, std::byte* to) const {
    const int64_t pitch = channels.size() * element_bytes_;
    const Interval sources = {channels.begin / 2, channels.end / 2};
    if (geometry_.outputs == 2 && channels.begin % 2 == 0 &&
        input.adjacent_end(sources) == sources.end) {
      const auto repeat = element_bytes_ == 4 ? double_each<float> : double_each<uint8_t>;
      const int64_t width = geometry_.columns.input_size;
      const int64_t together = 2 * input.pixel_pitch == pitch ? width : 1;
      for (int64_t x = 0; x < width; x += together) {
        repeat(input.at(y, sources.begin) + (x * input.pixel_pitch), together * sources.size(),
               to + (x * pitch));
      }
      return {to, pitch};
    }
    for (int64_t channel = channels.begin; channel < channels.end; ++channel) {
      const std::byte* from = input.at(y, channel / geometry_.outputs);
      std::byte* column = to + ((channel - channels.begin) * element_bytes_);
      for (int64_t x = 0; x < geometry_.columns.input_size;
           ++x, from += input.pixel_pitch, column += pitch) {
        if (element_bytes_ == 4) {
          std::memcpy(column, from, 4);
        } else {
          *column = *from;
        }
      }
    }
    return {to, pitch};
  }

  ConvGeometry geometry_;
  DepthwiseRoutine routine_;
  Epilogue epilogue_;
  std::vector<Phase> row_phases_;
  std::vector<Phase> column_phases_;
  int64_t block_channels_;
  int64_t element_bytes_;
  /// For each row phase and column phase.
  std::vector<Tensor> filters_;
  /// The lines that share a lane.
  int line_group_ = 1;
  std::vector<std::byte> padding_pixel_;
  int64_t batch_rows_;
  int64_t lines_per_row_;
  // Scratch space holds a batch's rows, their lines, and the rows with repeated channels.
  int64_t lines_offset_;
  int64_t repeated_offset_;
  int64_t repeated_bytes_ = 0;
};

}  // namespace

std::vector<std::byte> zero_point_pixel(const Node& conv, int64_t channels) {
  std::vector<std::byte> pixel(channels);
  for (int64_t channel = 0; channel < channels; ++channel) {
    pixel[channel] =
        static_cast<std::byte>(input_zero_point(conv, channel % conv.output()->shape[1]));
  }
  return pixel;
}

std::unique_ptr<Stage> make_depthwise_stage(const Call& call, Target target,
                                            DepthwiseRoutine routine, Context& context) {
  return std::make_unique<DepthwiseStage>(call, target, routine, context);
}

}  // namespace dwell::cpu
