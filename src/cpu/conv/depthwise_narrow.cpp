#include "cpu/conv/depthwise_narrow.h"

#include <algorithm>
#include <cstring>

#include "base/alignment.h"
#include "cpu/conv/depthwise_pack.h"
#include "cpu/conv/depthwise_stage.h"
#include "cpu/conv/epilogue.h"

namespace dwell::cpu {
namespace {

using PixelCopy = void (*)(Line from, int64_t count, std::byte* to, int64_t to_pitch);

template <int kBytes>
void copy_pixels(Line from, int64_t count, std::byte* to, int64_t to_pitch) {
#pragma GCC unroll 4
  for (; count > 0; --count, from.data += from.pixel_pitch, to += to_pitch) {
    std::memcpy(to, from.data, kBytes);
  }
}

/// Null for the sizes that networks do not use.
PixelCopy pixel_copy(int64_t bytes) {
  switch (bytes) {
    case 4: return copy_pixels<4>;
    case 8: return copy_pixels<8>;
    case 12: return copy_pixels<12>;
    case 16: return copy_pixels<16>;
    case 24: return copy_pixels<24>;
    case 32: return copy_pixels<32>;
    default: return nullptr;
  }
}

class NarrowDepthwiseStage final : public Stage {
 public:
  NarrowDepthwiseStage(const Call& call, Target target, DepthwiseRoutine routine, Context& context)
      : geometry_(*call.node),
        routine_(routine),
        channels_(geometry_.groups),
        pieces_(depthwise_pieces(*call.node, target)),
        pitch_(depthwise_block(*call.node, target)),
        outputs_(ceil_div(geometry_.columns.output_size, pieces_)),
        inputs_(geometry_.columns.span({0, outputs_}).size()),
        slots_(geometry_.rows.window.extent()),
        line_count_(round_up(geometry_.rows.window.size, rows_per_group(facts_of(target)))),
        copy_(pixel_copy(channels_)),
        epilogue_(call, context, pieces_),
        padding_(zero_point_pixel(*call.node, pitch_)) {
    const TargetFacts& facts = facts_of(target);
    filter_ =
        context.packed(*call.node, {facts.lanes, rows_per_group(facts), pieces_}, [&](Slab& slab) {
          return pack_depthwise(*call.node, target, geometry_.rows.phases()[0],
                                geometry_.columns.phases()[0], slab, pieces_);
        });
  }

  int64_t scratch_bytes() const override {
    return lines_offset() + (line_count_ * int64_t{sizeof(Line)});
  }

  void compute(std::span<const Rows> inputs, const Rows& output, Area area,
               std::byte* scratch) const override {
    const WindowAxis& columns = geometry_.columns.window;
    std::byte* const results = scratch + (slots_ * inputs_ * pitch_);
    auto* const lines = reinterpret_cast<Line*>(scratch + lines_offset());
    DepthwiseRow row{
        .lines = lines,
        .line_count = static_cast<int>(line_count_),
        .input_width = static_cast<int>(inputs_),
        .output_width = static_cast<int>(outputs_),
        .stride = static_cast<int>(columns.stride),
        .dilation = static_cast<int>(columns.dilation),
        .taps = static_cast<int>(columns.size),
        .padding = padding_.data(),
        .weights = static_cast<const std::byte*>(filter_.data()),
        .finish = epilogue_.finish(inputs, output, area.rows.begin, 0, 1, area.channels)};
    row.finish.output = results;
    row.finish.output_pitch = pitch_;
    row.finish.channels = static_cast<int>(pitch_);
    const auto slot = [&](int64_t y) {
      return scratch +
             (static_cast<uint32_t>(y) % static_cast<uint32_t>(slots_) * inputs_ * pitch_);
    };
    for (int64_t y = area.rows.begin, staged = 0; y < area.rows.end; ++y) {
      const Interval span = geometry_.rows.span({y, y + 1});
      const int64_t end = std::min(span.end, geometry_.rows.input_size);
      for (staged = std::max(staged, span.begin); staged < end; ++staged) {
        cut({inputs[0].at(staged), inputs[0].pixel_pitch}, slot(staged));
      }
      for (int64_t tap = 0; tap < line_count_; ++tap) {
        const int64_t source = span.begin + (tap * geometry_.rows.window.dilation);
        lines[tap] = source >= 0 && source < end ? Line{slot(source), pitch_} : padding();
      }
      routine_({&row, 1});
      join(results, output.at(y), output.pixel_pitch);
    }
  }

 private:
  // Scratch space holds a ring of input rows, one row of results and the lines.
  int64_t lines_offset() const { return ((slots_ * inputs_) + outputs_) * pitch_; }
  Line padding() const { return {padding_.data(), 0}; }

  /// Each piece gets its own columns of padding, or those of its neighbours.
  void cut(Line row, std::byte* to) const {
    int64_t first = -geometry_.columns.window.pad_begin;
    for (int64_t piece = 0; piece < pieces_; ++piece, to += channels_) {
      const int64_t begin = std::clamp<int64_t>(-first, 0, inputs_);
      const int64_t end = std::clamp(geometry_.columns.input_size - first, begin, inputs_);
      if (begin > 0) copy_(padding(), begin, to, pitch_);
      if (end > begin) {
        copy_({row.data + ((first + begin) * row.pixel_pitch), row.pixel_pitch}, end - begin,
              to + (begin * pitch_), pitch_);
      }
      if (end < inputs_) copy_(padding(), inputs_ - end, to + (end * pitch_), pitch_);
      first += outputs_ * geometry_.columns.window.stride;
    }
  }

  void join(const std::byte* results, std::byte* to, int64_t to_pitch) const {
    const int64_t width = geometry_.columns.output_size;
    for (int64_t first = 0; first < width; first += outputs_, results += channels_) {
      copy_({results, pitch_}, std::min(outputs_, width - first), to + (first * to_pitch),
            to_pitch);
    }
  }

  ConvGeometry geometry_;
  DepthwiseRoutine routine_;
  int64_t channels_;
  int64_t pieces_;
  /// Of a pixel in scratch space.
  int64_t pitch_;
  /// The columns of one piece.
  int64_t outputs_;
  int64_t inputs_;
  int64_t slots_;
  int64_t line_count_;
  PixelCopy copy_;
  Epilogue epilogue_;
  std::vector<std::byte> padding_;
  Tensor filter_;
};

}  // namespace

int64_t depthwise_pieces(const Node& conv, Target target) {
  // Narrower pieces are mostly the columns that they share.
  constexpr int64_t kLeastColumns = 3;
  // A dilated window would keep many rows that it skips.
  constexpr int64_t kLongestWindow = 9;
  const ConvGeometry geometry(conv);
  const int64_t pieces = depthwise_block(conv, target) / geometry.groups;
  const bool can_cut =
      conv.output()->dtype == DType::u8 && !geometry.rows.transposed && geometry.outputs == 1 &&
      pixel_copy(geometry.groups) != nullptr && pieces > 1 &&
      geometry.columns.output_size >= kLeastColumns * pieces &&
      std::max(geometry.rows.window.extent(), geometry.columns.window.extent()) <= kLongestWindow;
  return can_cut ? pieces : 1;
}

std::unique_ptr<Stage> make_narrow_depthwise_stage(const Call& call, Target target,
                                                   DepthwiseRoutine routine, Context& context) {
  return std::make_unique<NarrowDepthwiseStage>(call, target, routine, context);
}

}  // namespace dwell::cpu
