#include "cpu/kernels/mean.h"

#include <algorithm>

#include "cpu/stage.h"
#include "ops/math/reduce.h"
#include "ops/rounding.h"

namespace dwell::cpu {
namespace {

class MeanStage final : public Stage {
 public:
  MeanStage(const Node& node, const MeanRoutines& routines)
      : routines_(routines),
        shape_(node.inputs[0]->shape),
        quantized_(node.output()->dtype == DType::u8),
        divisor_(node.as<Reduce>()->kind == Reduce::Kind::mean ? static_cast<float>(pixels()) : 1) {
    if (!quantized_) return;
    const Quantization& input = *node.inputs[0]->quantization;
    const Quantization& output = *node.output()->quantization;
    scale_ = input.scales[0] / (output.scales[0] * static_cast<float>(pixels()));
    offset_ = pixels() * input.zero_points[0];
    zero_point_ = output.zero_points[0];
  }

  void compute(std::span<const Rows> inputs, const Rows& row_sums, Area area,
               std::byte* /*scratch*/) const override {
    const Rows& input = inputs[0];
    const auto sum = quantized_ ? routines_.sum_bytes : routines_.sum_floats;
    for (int64_t y = area.rows.begin; y < area.rows.end; ++y) {
      for (Interval run = area.channels; run.size() > 0; run = {run.end, area.channels.end}) {
        run.end = input.adjacent_end(run);
        sum({input.at(y, run.begin), input.pixel_pitch, shape_[3], static_cast<int>(run.size())},
            row_sums.at(y, run.begin));
      }
    }
  }

  void finish(const Rows& row_sums, const Rows& output) const override {
    for (Interval run = {0, shape_[1]}; run.size() > 0; run = {run.end, shape_[1]}) {
      run.end = output.adjacent_end(run);
      const PixelRun sums = {row_sums.at(0, run.begin), row_sums.row_pitch, shape_[2],
                             static_cast<int>(run.size())};
      std::byte* means = output.at(0, run.begin);
      if (!quantized_) {
        routines_.finish_floats(sums, divisor_, means);
      } else if (pixels() <= kMostBytesInASum) {
        routines_.finish_bytes(sums, static_cast<int32_t>(offset_), scale_, zero_point_, means);
      } else {
        finish_in_64_bits(sums, means);
      }
    }
  }

 private:
  int64_t pixels() const { return shape_[2] * shape_[3]; }

  void finish_in_64_bits(const PixelRun& sums, std::byte* means) const {
    for (int channel = 0; channel < sums.channels; ++channel) {
      int64_t total = -offset_;
      for (int64_t row = 0; row < sums.pixels; ++row) {
        total += reinterpret_cast<const int32_t*>(sums.data + (row * sums.pitch))[channel];
      }
      means[channel] = std::byte{requantize(total, scale_, zero_point_)};
    }
  }

  MeanRoutines routines_;
  Shape shape_;
  bool quantized_;
  float divisor_;
  float scale_ = 1;
  int64_t offset_ = 0;
  int zero_point_ = 0;
};

std::optional<std::string> refusal_of(const Node& node) {
  const auto* op = node.as<Reduce>();
  if (op == nullptr || (op->kind != Reduce::Kind::mean && op->kind != Reduce::Kind::sum))
    return kOtherOperator;
  const Value& input = *node.inputs[0];
  if (input.dtype != DType::f32 && !(input.dtype == DType::u8 && input.quantization)) {
    return "the input is neither float32 nor quantized";
  }
  const auto is_spatial = [](int64_t axis) { return normalize_axis(axis, 4) >= 2; };
  if (input.rank() != 4 || !op->keep_dims || op->axes.size() != 2 ||
      !std::ranges::all_of(op->axes, is_spatial)) {
    return "it is not over the rows and columns of an image";
  }
  const int64_t count = input.shape[2] * input.shape[3];
  if (count == 0 || (input.dtype == DType::u8 && input.shape[3] > kMostBytesInASum)) {
    return "the image is empty or too wide";
  }
  return std::nullopt;
}

class MeanKernel final : public StageKernel {
 public:
  MeanKernel(Target target, const MeanRoutines& routines)
      : StageKernel(kernel_name("mean", target),
                    {Layout::channels_last, Layout::blocked8, Layout::blocked16}),
        target_(target),
        routines_(routines) {}

  std::optional<std::string> refusal(const Request& request) const override {
    return refusal_of(request.node);
  }

  double cost(const Request& request) const override {
    const Shape& shape = request.node.inputs[0]->shape;
    const TargetFacts& target = facts_of(target_);
    const double layout = request.layout == Layout::channels_last ? 1 : 1.25;
    return static_cast<double>(shape[0] * ceil_div(shape[1], target.lanes) * shape[2] *
                               (shape[3] + 4)) *
           target.cycles * layout;
  }

  Access reads(const Request& /*request*/, int /*input*/) const override { return Access::pitched; }

  Footprint footprint(const Call& /*call*/) const override {
    return {.channelwise = true, .channel_step = facts_of(target_).lanes, .reduces = true};
  }

  std::unique_ptr<Stage> make_stage(const Call& call, Context& /*context*/) const override {
    return std::make_unique<MeanStage>(*call.node, routines_);
  }

 private:
  Target target_;
  MeanRoutines routines_;
};

}  // namespace

bool is_image_mean(const Node& node) { return !refusal_of(node); }

void add_mean_kernels(KernelList& kernels, const TargetSet& targets) {
  targets.for_each_simd([&]<Target kTarget> {
    kernels.push_back(std::make_unique<MeanKernel>(kTarget, mean_routines<kTarget>()));
  });
}

}  // namespace dwell::cpu
