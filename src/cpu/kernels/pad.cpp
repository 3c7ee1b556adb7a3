#include "cpu/kernels/pad.h"

#include <utility>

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
      for (int64_t y = area.rows.begin; y < area.rows.end; ++y) {
        write_row(inputs[0], output, y, channels);
      }
      left.begin = channels.end;
    }
  }

 private:
  /// `channels` are all padding or all from the input, and adjacent on both sides.
  void write_row(const Rows& input, const Rows& output, int64_t y, Interval channels) const {
    const auto write = [&](Interval columns, const std::byte* from, int64_t pitch) {
      CopyBox box{.columns = {columns.size(), pitch, output.pixel_pitch},
                  .item_bytes = channels.size() * output.element_bytes};
      if (pitch == box.item_bytes && output.pixel_pitch == box.item_bytes) {
        box = {.item_bytes = box.item_bytes * columns.size()};
      }
      copy_(box, from, output.at(y, channels.begin) + (columns.begin * output.pixel_pitch));
    };
    const auto* filler = static_cast<const std::byte*>(filler_.data());
    if (!channels_.holds(channels.begin) || !rows_.holds(y)) return write({0, width_}, filler, 0);
    const Interval inside = columns_.inside;
    const std::byte* row = input.at(y - rows_.shift, channels.begin - channels_.shift);
    write({0, inside.begin}, filler, 0);
    write(inside, row + ((inside.begin - columns_.shift) * input.pixel_pitch), input.pixel_pitch);
    write({inside.end, width_}, filler, 0);
  }

  CopyRoutine copy_;
  Placement channels_;
  Placement rows_;
  Placement columns_;
  int64_t width_;
  /// One pixel of the constant.
  Tensor filler_;
};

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
    if (pad->mode != Pad::Mode::constant) return "the padding is not a constant";
    const std::optional<Shape> pads = known_integers(*node.inputs[1]);
    if (!pads || pads->size() != 8 || (*pads)[0] != 0 || (*pads)[4] != 0) {
      return "it does not pad the channels, rows or columns of an image";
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
    const WindowAxis axis{.pad_begin = Placement(*call.node, 2).shift};
    return {.reach = window_reach(axis, input[2], output[2]),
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
