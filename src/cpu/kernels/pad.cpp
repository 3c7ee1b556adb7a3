#include "cpu/kernels/pad.h"

#include <utility>

#include <algorithm>
#include "cpu/kernels/copy.h"
#include "cpu/kernels/image.h"
#include "cpu/stage.h"
#include "graph/tensors.h"
#include "ops/known.h"
#include "ops/math/cast.h"
#include "ops/shape/pad.h"

namespace dwell::cpu {
namespace {

/// Where the input lies along one axis of the output.
struct Placement {
  Placement(const Node& node, int axis)
      : shift(known_integers(*node.inputs[1]).value_or(Shape()).at(axis)) {
    const int64_t size = node.output()->shape[axis];
    inside = {std::clamp<int64_t>(shift, 0, size),
              std::clamp<int64_t>(shift + node.inputs[0]->shape[axis], 0, size)};
  }

  bool holds(int64_t index) const { return index >= inside.begin && index < inside.end; }

  /// An output index less its input index.
  int64_t shift;
  Interval inside;
};

class PadStage final : public Stage {
 public:
  PadStage(CopyRoutine copy, const Node& node)
      : copy_(copy),
        channels_(node, 1),
        rows_(node, 2),
        columns_(node, 3),
        mode_(node.as<Pad>()->mode),
        input_rows_(node.inputs[0]->shape[2]),
        input_width_(node.inputs[0]->shape[3]),
        width_(node.output()->shape[3]),
        filler_(cast(make_tensor(std::vector(node.output()->shape[1], node.as<Pad>()->fill)),
                     node.output()->dtype)) {}

  void compute(std::span<const Rows> inputs, const Rows& output, Area area,
               std::byte* /*scratch*/) const override {
    for (Interval left = area.channels; left.size() > 0;) {
      Interval channels{left.begin, output.adjacent_end(left)};
      if (channels_.holds(channels.begin)) {
        const Interval source{channels.begin - channels_.shift,
                              std::min(channels.end, channels_.inside.end) - channels_.shift};
        channels.end = inputs[0].adjacent_end(source) + channels_.shift;
      } else if (channels.begin < channels_.inside.begin) {
        channels.end = std::min(channels.end, channels_.inside.begin);
      }
      for (Interval rows = area.rows; rows.size() > 0; rows = {rows.end, area.rows.end}) {
        rows.end = end_of_like_rows(inputs[0], output, rows);
        write_rows(inputs[0], output, rows, channels);
      }
      left.begin = channels.end;
    }
  }

 private:
  /// Rows of the input go together while they are evenly spaced on both sides.
  int64_t end_of_like_rows(const Rows& input, const Rows& output, Interval rows) const {
    if (!rows_.holds(rows.begin) || input.ring > 0 || output.ring > 0) return rows.begin + 1;
    return std::min(rows.end, rows_.inside.end);
  }

  /// `channels` are all padding or all from the input, and adjacent on both sides.
  void write_rows(const Rows& input, const Rows& output, Interval rows, Interval channels) const {
    const auto write = [&](Interval columns, const std::byte* from, int64_t row_pitch,
                           int64_t pitch) {
      if (columns.size() <= 0) return;
      CopyBox box{.rows = {rows.size(), row_pitch, output.row_pitch},
                  .columns = {columns.size(), pitch, output.pixel_pitch},
                  .item_bytes = channels.size() * output.element_bytes};
      if (columns.size() == 1 ||
          (pitch == box.item_bytes && output.pixel_pitch == box.item_bytes)) {
        box = {.columns = box.rows, .item_bytes = box.item_bytes * columns.size()};
      }
      copy_(box, from,
            output.at(rows.begin, channels.begin) + (columns.begin * output.pixel_pitch));
    };
    const auto* filler = static_cast<const std::byte*>(filler_.data());
    const int64_t y = Pad::source(mode_, rows.begin - rows_.shift, input_rows_);
    if (!channels_.holds(channels.begin) || y < 0) return write({0, width_}, filler, 0, 0);
    const std::byte* row = input.at(y, channels.begin - channels_.shift);
    const auto write_input = [&](Interval columns) {
      const int64_t x = Pad::source(mode_, columns.begin - columns_.shift, input_width_);
      write(columns, row + (x * input.pixel_pitch), input.row_pitch, input.pixel_pitch);
    };
    if (columns_.inside.size() > 0) write_input(columns_.inside);
    for (const Interval side :
         {Interval{0, columns_.inside.begin}, {columns_.inside.end, width_}}) {
      if (mode_ == Pad::Mode::constant) {
        write(side, filler, 0, 0);
      } else {
        for (int64_t x = side.begin; x < side.end; ++x) write_input({x, x + 1});
      }
    }
  }

  CopyRoutine copy_;
  Placement channels_;
  Placement rows_;
  Placement columns_;
  Pad::Mode mode_;
  int64_t input_rows_;
  int64_t input_width_;
  int64_t width_;
  /// One pixel of the constant.
  Tensor filler_;
};

/// A mirrored row reads further in than the next, but no bound of a reach may fall.
std::vector<Interval> reach_of(const Node& node) {
  const Pad::Mode mode = node.as<Pad>()->mode;
  const int64_t shift = Placement(node, 2).shift;
  const int64_t input_rows = node.inputs[0]->shape[2];
  const int64_t rows = node.output()->shape[2];
  if (mode == Pad::Mode::constant) return window_reach({.pad_begin = shift}, input_rows, rows);
  std::vector<Interval> reach(rows);
  for (int64_t y = 0, end = 0; y < rows; ++y) {
    reach[y].end = end = std::max(end, Pad::source(mode, y - shift, input_rows) + 1);
  }
  for (int64_t y = rows, begin = input_rows; y-- > 0;) {
    reach[y].begin = begin = std::min(begin, Pad::source(mode, y - shift, input_rows));
  }
  return reach;
}

class PadKernel final : public StageKernel {
 public:
  PadKernel(Target target, CopyRoutine copy)
      : StageKernel(kernel_name("pad", target),
                    {Layout::channels_last, Layout::blocked16, Layout::blocked8, Layout::planar}),
        target_(target),
        copy_(copy) {}

  std::optional<std::string> refusal(const Request& request) const override {
    const Node& node = request.node;
    const auto* pad = node.as<Pad>();
    if (pad == nullptr) return kOtherOperator;
    const std::optional<Shape> pads = known_integers(*node.inputs[1]);
    if (!pads || pads->size() != 8 || (*pads)[0] != 0 || (*pads)[4] != 0) {
      return "it does not pad the channels, rows or columns of an image";
    }
    if (pad->mode != Pad::Mode::constant &&
        ((*pads)[1] != 0 || (*pads)[5] != 0 || std::ranges::min(*pads) < 0)) {
      return "it repeats channels, or crops as well";
    }
    return {};
  }

  double cost(const Request& request) const override {
    const Value& output = *request.node.output();
    ImageSize size(output.shape);
    if (request.layout == Layout::planar) {
      // Here a row is what a pixel is in the other layouts.
      size.images *= size.channels;
      size.channels = std::exchange(size.columns, 1);
    }
    const Layout layout = request.layout == Layout::planar ? Layout::channels_last : request.layout;
    return (request.layout == Layout::planar ? 6 : 2) *
           sweep_cycles(size, layout, target_, size_of(output.dtype) == 1 ? 4 : 1);
  }

  Access reads(const Request& /*request*/, int input) const override {
    return input == 0 ? Access::pitched : Access::none;
  }

  Footprint footprint(const Call& call) const override {
    const Extents& input = call.inputs[0].shape;
    const Extents& output = call.outputs[0].shape;
    return {.reach = reach_of(*call.node),
            .channelwise = Placement(*call.node, 1).shift == 0 && input[1] == output[1],
            .channel_step = kChannelStep};
  }

  std::unique_ptr<Stage> make_stage(const Call& call, Context& /*context*/) const override {
    return std::make_unique<PadStage>(copy_, *call.node);
  }

 private:
  Target target_;
  CopyRoutine copy_;
};

}  // namespace

void add_pad_kernels(KernelList& kernels, const TargetSet& targets) {
  targets.for_each_simd([&]<Target kTarget>() {
    kernels.push_back(std::make_unique<PadKernel>(kTarget, copy_routines<kTarget>().items));
  });
}

}  // namespace dwell::cpu
