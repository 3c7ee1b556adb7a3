#include "cpu/conv/matrix_input.h"

#include <algorithm>
#include <cstring>

#include "platform/cpu_features.h"

namespace dwell::cpu {

double MatrixFormat::step_cost() const {
  // Intel's vector unit takes longer over a pair of bf16 products than over three of float32.
  if (arithmetic == Arithmetic::bf16) return is_amd() ? 1 : 3.5;
  return converts() ? facts_of(target).pair_cost() : 1;
}

bool may_stage_planes(const Node& conv) {
  const Value& input = *conv.inputs[0];
  return !conv.reproducible || input.dtype != DType::f32 || input.producer == nullptr;
}

MatrixInput::MatrixInput(const Call& call, const ConvGeometry& geometry, const MatrixFormat& format)
    : geometry_(geometry),
      format_(format),
      columns_(geometry.columns.span({0, geometry.columns.output_size})),
      element_(4 / format.depth()) {
  std::vector<int> inputs = call.node->as<Conv>()->pieces;
  inputs.insert(inputs.begin(), 0);
  bool in_place = geometry.is_pointwise();
  int32_t channel = 0;
  staged_channels_.reserve(geometry.groups * geometry.inputs);
  for (const int input : inputs) {
    const int64_t count = call.inputs[input].shape[1];
    pieces_.push_back({input, count, channel, std::ssize(staged_channels_)});
    const Rows source = Rows::of(call.inputs[input]);
    in_place &= source.element_bytes == element_ && source.adjacent_end({0, count}) == count &&
                count / geometry.groups >= format.depth();
    for (int64_t index = 0; index < count; ++index) staged_channels_.push_back(channel++);
    // A stray float could be infinite, and so spoil the sum even under a weight of 0.
    if (format.arithmetic == Arithmetic::bf16 && count % 2 != 0) staged_channels_.push_back(-1);
  }

  const Rows first = Rows::of(call.inputs[0]);
  const bool planar =
      channel > 1 && first.block_shift == 0 && first.pixel_pitch == first.element_bytes;
  stages_colors_ = planar && channel == kColors && pieces_.size() == 1 &&
                   format.routines.stage_colors != nullptr;
  if (in_place) {
    mode_ = Mode::in_place;
  } else if (planar && !stages_colors_ && pieces_.size() == 1 &&
             format.arithmetic != Arithmetic::bf16 && may_stage_planes(*call.node)) {
    mode_ = Mode::planes;
  }
  const int64_t channels = std::ssize(staged_channels_);
  pixel_pitch_ = mode_ == Mode::planes ? element_ : element_ * channels;
  channel_pitch_ = mode_ == Mode::planes ? element_ * columns_.size() : element_;
  row_pitch_ = element_ * channels * columns_.size();
  if (format.arithmetic == Arithmetic::int8) {
    zero_point_ = static_cast<uint8_t>(call.node->inputs[0]->quantization->zero_points[0]);
  }
}

Gathering MatrixInput::gather_in_place() const {
  Gathering result;
  result.weight_order.reserve(staged_channels_.size());
  const int64_t depth = format_.depth();
  for (const Piece& piece : pieces_) {
    const int64_t count = piece.channels / geometry_.groups;
    const int64_t whole = count / depth * depth;
    result.runs.push_back({.input = piece.input,
                           .steps = static_cast<int32_t>(count / depth),
                           .summed_bytes = static_cast<int32_t>(count * element_)});
    for (int64_t channel = 0; channel < whole; ++channel) {
      result.weight_order.push_back(static_cast<int32_t>(piece.first_channel + channel));
    }
    if (whole == count) continue;
    // The last step backs up, so as not to read past the pixel.
    result.runs.push_back({.input = piece.input, .channel = count - depth, .steps = 1});
    for (int64_t channel = count - depth; channel < count; ++channel) {
      result.weight_order.push_back(
          channel < whole ? -1 : static_cast<int32_t>(piece.first_channel + channel));
    }
  }
  return result;
}

Gathering MatrixInput::gather(const Phase& rows, const Phase& columns) const {
  if (mode_ == Mode::in_place) return gather_in_place();
  Gathering result;
  const auto close_step = [&] {
    result.weight_order.resize(round_up(std::ssize(result.weight_order), format_.depth()), -1);
  };
  // Each input joins the run before it if it follows that in memory.
  const auto add = [&](int64_t row_tap, int64_t column_tap, int64_t staged_channel) {
    const int64_t row = row_tap * rows.dilation;
    const int64_t column = columns.offset + (column_tap * columns.dilation) - columns_.begin;
    const int64_t offset = (column * pixel_pitch_) + (staged_channel * channel_pitch_);
    if (result.runs.empty() || result.runs.back().row != row ||
        result.runs.back().offset + result.runs.back().summed_bytes != offset) {
      close_step();
      result.runs.push_back({.row = row, .offset = offset});
    }
    Run& run = result.runs.back();
    run.summed_bytes += static_cast<int32_t>(element_);
    run.steps = (run.summed_bytes + 3) / 4;
    const int64_t channel = staged_channels_[staged_channel];
    const int64_t filter_row = (channel * geometry_.rows.window.size) + rows.taps[row_tap];
    const int64_t weight = (filter_row * geometry_.columns.window.size) + columns.taps[column_tap];
    result.weight_order.push_back(channel < 0 ? -1 : static_cast<int32_t>(weight));
  };
  const int64_t channels = std::ssize(staged_channels_) / geometry_.groups;
  const int64_t taps = columns.tap_count();
  for (int64_t row_tap = 0; row_tap < rows.tap_count(); ++row_tap) {
    for (int64_t index = 0; index < taps * channels; ++index) {
      if (mode_ == Mode::planes) {
        add(row_tap, index % taps, index / taps);
      } else {
        add(row_tap, index / channels, index % channels);
      }
    }
  }
  close_step();
  return result;
}

std::vector<int32_t> MatrixInput::pixel_places(const Phase& rows, const Phase& columns,
                                               int64_t count) const {
  const int64_t row_step =
      mode_ == Mode::in_place ? columns.count : rows.input_step * row_pitch_ / pixel_pitch_;
  std::vector<int32_t> places;
  places.reserve(count * columns.count);
  for (int64_t y = 0; y < count; ++y) {
    for (int64_t x = 0; x < columns.count; ++x) {
      places.push_back(static_cast<int32_t>((y * row_step) + (x * columns.input_step)));
    }
  }
  return places;
}

int64_t MatrixInput::staging_bytes(int64_t rows) const {
  // A run's last step may reach a little past it.
  return mode_ == Mode::in_place ? 0 : (rows * row_pitch_) + 4;
}

void MatrixInput::fill_padding(std::byte* to, int64_t bytes) const {
  if (bytes <= 0) return;
  if (element_ == 2) {
    std::fill_n(reinterpret_cast<uint16_t*>(to), bytes / 2, zero_point_);
  } else {
    std::memset(to, zero_point_, bytes);
  }
}

void MatrixInput::stage_row(const Rows& source, const Piece& piece, int64_t y,
                            std::byte* row) const {
  const Interval inside = {std::max<int64_t>(columns_.begin, 0),
                           std::min(columns_.end, geometry_.columns.input_size)};
  if (inside.size() <= 0) return;
  // An image comes from the caller, so it is in no cache yet.
  constexpr int64_t kRowsAhead = 4;
  const auto copy = [&](int64_t channel, Staging staging) {
    staging.from = source.at(y, channel) + (inside.begin * source.pixel_pitch);
    staging.to = row + ((inside.begin - columns_.begin) * pixel_pitch_) +
                 ((piece.first_staged + channel) * channel_pitch_);
    staging.ahead = geometry_.inputs <= kImageChannels ? kRowsAhead * source.row_pitch : 0;
    if (stages_colors_) return format_.routines.stage_colors(staging);
    const bool is_rounded = source.element_bytes == 2;
    (is_rounded ? format_.routines.stage_rounded : format_.routines.stage)(staging);
  };
  if (stages_colors_) {
    return copy(
        0, {.from_pitch = source.block_pitch, .to_pitch = pixel_pitch_, .pixels = inside.size()});
  }
  for (int64_t channel = 0, end = 0; channel < piece.channels; channel = end) {
    end = source.adjacent_end({channel, piece.channels});
    if (mode_ == Mode::planes) {
      copy(channel, {.pixels = 1, .count = inside.size()});
    } else {
      copy(channel, {.from_pitch = source.pixel_pitch,
                     .to_pitch = pixel_pitch_,
                     .pixels = inside.size(),
                     .count = end - channel});
    }
  }
}

void MatrixInput::stage(std::span<const Rows> inputs, Interval rows, std::byte* staged) const {
  if (mode_ == Mode::in_place) return;
  const int64_t line = columns_.size() * pixel_pitch_;
  const int64_t left = std::min(-columns_.begin * pixel_pitch_, line);
  const int64_t right =
      std::min((columns_.end - geometry_.columns.input_size) * pixel_pitch_, line);
  for (int64_t y = rows.begin; y < rows.end; ++y, staged += row_pitch_) {
    if (y < 0 || y >= geometry_.rows.input_size) {
      fill_padding(staged, row_pitch_);
      continue;
    }
    for (std::byte* plane = staged; plane < staged + row_pitch_; plane += line) {
      fill_padding(plane, left);
      fill_padding(plane + line - right, right);
    }
    for (const Piece& piece : pieces_) stage_row(inputs[piece.input], piece, y, staged);
  }
}

int64_t MatrixInput::run_end(std::span<const Rows> inputs, Interval rows) const {
  if (mode_ != Mode::in_place) return rows.end;
  for (const Piece& piece : pieces_) {
    rows.end = inputs[piece.input].run_end(rows, geometry_.columns.input_size);
  }
  return rows.end;
}

void MatrixInput::locate(std::span<const Run> runs, std::span<const Rows> inputs,
                         const std::byte* staged, int64_t row, int64_t group,
                         Segment* segments) const {
  const int64_t channel = group * geometry_.inputs;
  for (const Run& run : runs) {
    if (mode_ == Mode::in_place) {
      const Rows& source = inputs[run.input];
      *segments++ = {source.at(row, channel + run.channel), source.pixel_pitch, run.steps,
                     run.summed_bytes};
    } else {
      const int64_t offset =
          ((row + run.row) * row_pitch_) + run.offset + (channel * channel_pitch_);
      *segments++ = {staged + offset, pixel_pitch_, run.steps, run.summed_bytes};
    }
  }
}

}  // namespace dwell::cpu
