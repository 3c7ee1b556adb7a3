#include "cpu/kernels/gather.h"

#include "cpu/kernels/copy.h"
#include "cpu/kernels/image.h"
#include "cpu/stage.h"
#include "ops/known.h"
#include "ops/shape/gather.h"

namespace dwell::cpu {
namespace {

/// The input channel of each output channel, if they are constant and in range.
std::optional<Shape> sources_of(const Node& node) {
  return known_indices(*node.inputs[1], node.inputs[0]->shape[1]);
}

/// The fewest windows, each as wide as `sources` is long, that hold them all.
std::vector<GatherWindow> windows_over(std::span<const int64_t> sources, int64_t channels) {
  const int64_t width = std::ssize(sources);
  Shape sorted(sources.begin(), sources.end());
  std::ranges::sort(sorted);
  std::vector<GatherWindow> windows;
  for (const int64_t lowest : sorted) {
    if (!windows.empty() && lowest < windows.back().first + width) continue;
    GatherWindow& window = windows.emplace_back();
    window.first = std::min(lowest, channels - width);
    for (int64_t lane = 0; lane < width; ++lane) {
      const int64_t place = sources[lane] - window.first;
      window.lanes[lane] =
          place >= 0 && place < width ? static_cast<uint8_t>(place) : GatherWindow::kNone;
    }
  }
  return windows;
}

class WindowStage final : public Stage {
 public:
  WindowStage(GatherRoutine routine, int64_t lanes, const Shape& sources, const Shape& input)
      : routine_(routine), width_(input[3]) {
    for (int64_t next = 0; next < std::ssize(sources); next += lanes) {
      const int64_t first = std::min(next, std::ssize(sources) - lanes);
      groups_.push_back({first, windows_over(std::span(sources).subspan(first, lanes), input[1])});
    }
  }

  void compute(std::span<const Rows> inputs, const Rows& output, Area area,
               std::byte* /*scratch*/) const override {
    // Few enough pixels that they stay in the first cache from one group to the next.
    constexpr int64_t kPixels = 16;
    const Rows& input = inputs[0];
    for (Interval rows = area.rows; rows.size() > 0;) {
      const int64_t end = std::min(input.run_end(rows, width_), output.run_end(rows, width_));
      const int64_t pixels = (end - rows.begin) * width_;
      for (int64_t pixel = 0; pixel < pixels; pixel += kPixels) {
        const std::byte* from = input.at(rows.begin) + (pixel * input.pixel_pitch);
        std::byte* to = output.at(rows.begin) + (pixel * output.pixel_pitch);
        for (const Group& group : groups_) {
          routine_({group.windows.data(), std::ssize(group.windows), from, input.pixel_pitch,
                    to + (group.first * output.element_bytes), output.pixel_pitch,
                    std::min(kPixels, pixels - pixel)});
        }
      }
      rows.begin = end;
    }
  }

 private:
  struct Group {
    /// The output channel that it starts at. The last group overlaps the one before.
    int64_t first;
    std::vector<GatherWindow> windows;
  };

  GatherRoutine routine_;
  int64_t width_;
  std::vector<Group> groups_;
};

/// Copies a channel at a time: for planes, and for pixels narrower than a window.
class ChannelStage final : public Stage {
 public:
  ChannelStage(CopyRoutine copy, Shape sources, int64_t width)
      : copy_(copy), sources_(std::move(sources)), width_(width) {}

  void compute(std::span<const Rows> inputs, const Rows& output, Area area,
               std::byte* /*scratch*/) const override {
    const Rows& input = inputs[0];
    CopyBox box{.columns = {width_, input.pixel_pitch, output.pixel_pitch},
                .item_bytes = output.element_bytes};
    if (input.pixel_pitch == box.item_bytes && output.pixel_pitch == box.item_bytes) {
      box = {.item_bytes = box.item_bytes * width_};
    }
    for (int64_t y = area.rows.begin; y < area.rows.end; ++y) {
      for (int64_t channel = area.channels.begin; channel < area.channels.end; ++channel) {
        copy_(box, input.at(y, sources_[channel]), output.at(y, channel));
      }
    }
  }

 private:
  CopyRoutine copy_;
  Shape sources_;
  int64_t width_;
};

class GatherKernel final : public StageKernel {
 public:
  GatherKernel(Target target, GatherRoutines routines, CopyRoutine copy)
      : StageKernel(kernel_name("gather", target), {Layout::channels_last, Layout::planar}),
        facts_(facts_of(target)),
        routines_(routines),
        copy_(copy) {}

  std::optional<std::string> refusal(const Request& request) const override {
    const Node& node = request.node;
    const auto* gather = node.as<Gather>();
    if (gather == nullptr) return kOtherOperator;
    if (node.inputs[0]->rank() != 4 || node.inputs[1]->rank() != 1 ||
        normalize_axis(gather->axis, 4) != 1) {
      return "it does not pick channels of an image";
    }
    if (!sources_of(node)) return "the indices are not constant and in range";
    return {};
  }

  double cost(const Request& request) const override {
    constexpr int64_t kRowInstructions = 20;
    const ImageSize size(request.node.output()->shape);
    int64_t instructions = size.pixels() * size.channels;
    if (const auto lanes = window_lanes(request.node, request.layout)) {
      instructions = 3 * size.pixels() * ceil_div(size.channels, *lanes);
    } else if (request.layout == Layout::planar) {
      instructions = size.images * size.channels * size.rows *
                     (kRowInstructions + ceil_div(size.columns, facts_.lanes));
    }
    // Byte windows are as narrow on every target, and it is the portable ones that are slow.
    const bool is_scalar = facts_.name == "portable";
    return static_cast<double>(instructions) * (is_scalar ? 4 : facts_.cycles);
  }

  Access reads(const Request& /*request*/, int input) const override {
    return input == 0 ? Access::pitched : Access::none;
  }

  Footprint footprint(const Call& call) const override {
    return {.channel_step = call.outputs[0].shape[1]};
  }

  std::unique_ptr<Stage> make_stage(const Call& call, Context& /*context*/) const override {
    const Descriptor& input = call.inputs[0];
    Shape sources = sources_of(*call.node).value_or(Shape());
    if (const auto lanes = window_lanes(*call.node, call.layout)) {
      const GatherRoutine routine = size_of(input.dtype) == 1 ? routines_.bytes : routines_.words;
      return std::make_unique<WindowStage>(routine, *lanes, sources, input.shape);
    }
    return std::make_unique<ChannelStage>(copy_, std::move(sources), input.shape[3]);
  }

 private:
  /// The channels in a window, if windows can serve.
  std::optional<int64_t> window_lanes(const Node& node, Layout layout) const {
    const size_t element = size_of(node.output()->dtype);
    if (layout == Layout::planar || (element != 1 && element != 4)) return std::nullopt;
    const int64_t lanes = element == 1 ? kGroupBytes : facts_.lanes;
    if (std::min(node.inputs[0]->shape[1], node.output()->shape[1]) < lanes) return std::nullopt;
    return lanes;
  }

  TargetFacts facts_;
  GatherRoutines routines_;
  CopyRoutine copy_;
};

}  // namespace

void add_gather_kernels(KernelList& kernels, const TargetSet& targets) {
  targets.for_each_simd([&]<Target kTarget>() {
    kernels.push_back(std::make_unique<GatherKernel>(kTarget, gather_routines<kTarget>(),
                                                     copy_routines<kTarget>().items));
  });
}

}  // namespace dwell::cpu
