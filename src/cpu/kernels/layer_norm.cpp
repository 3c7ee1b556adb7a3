#include "ops/nn/layer_norm.h"

#include <algorithm>

#include "cpu/kernels/layer_norm.h"
#include "cpu/kernels/loops.h"
#include "ops/rules.h"

namespace dwell::cpu {
namespace {

/// All but where the tensors are.
NormRows settings_of(const Node& node) {
  const LayerNorm& op = *node.as<LayerNorm>();
  NormRows rows{.length = element_count(op.row_of(node.output()->shape)),
                .epsilon = op.epsilon,
                .centres = op.centres,
                .reproducible = node.reproducible};
  if (node.output()->dtype == DType::u8) {
    const ScaleAndZero in = per_tensor(*node.input(0));
    const ScaleAndZero out = per_tensor(*node.output());
    rows.from = {true, in.zero_point, in.scale};
    rows.to = {true, out.zero_point, 1 / out.scale};
  }
  return rows;
}

class RowsTask final : public Task {
 public:
  RowsTask(NormRoutine routine, Call call, int64_t tasks)
      : routine_(routine), call_(std::move(call)), settings_(settings_of(*call_.node)) {
    rows_ = element_count(call_.outputs[0].shape) / settings_.length;
    tasks_ = std::min(tasks, rows_);
    settings_.input_pitch = settings_.output_pitch =
        settings_.length * static_cast<int64_t>(size_of(call_.outputs[0].dtype));
  }

  void run(const Frame& frame) const override {
    const auto input = [&](size_t index) {
      return call_.node->input(index) != nullptr ? frame.address<float>(call_.inputs[index])
                                                 : nullptr;
    };
    frame.team.for_each(tasks_, [&](int64_t task, int /*member*/) {
      const Interval share = piece_of(rows_, task, tasks_);
      NormRows rows = settings_;
      rows.input = frame.address(call_.inputs[0]) + (share.begin * rows.input_pitch);
      rows.output = frame.address(call_.outputs[0]) + (share.begin * rows.output_pitch);
      rows.count = share.size();
      rows.scale = input(LayerNorm::kScale);
      rows.shift = input(LayerNorm::kShift);
      routine_(rows);
    });
  }

  int64_t parallelism() const override { return tasks_; }

 private:
  NormRoutine routine_;
  Call call_;
  NormRows settings_;
  int64_t rows_;
  int64_t tasks_;
};

class PixelsStage final : public Stage {
 public:
  PixelsStage(NormRoutine routine, const Call& call)
      : routine_(routine), settings_(settings_of(*call.node)), width_(call.outputs[0].shape[3]) {}

  void compute(std::span<const Rows> inputs, const Rows& output, Area area,
               std::byte* /*scratch*/) const override {
    const auto input = [&](size_t index) {
      return index < inputs.size() ? reinterpret_cast<const float*>(inputs[index].data) : nullptr;
    };
    NormRows rows = settings_;
    rows.input_pitch = inputs[0].pixel_pitch;
    rows.output_pitch = output.pixel_pitch;
    rows.scale = input(LayerNorm::kScale);
    rows.shift = input(LayerNorm::kShift);
    for (Interval run = area.rows; run.size() > 0; run = {run.end, area.rows.end}) {
      run.end = std::min(inputs[0].run_end(run, width_), output.run_end(run, width_));
      rows.input = inputs[0].at(run.begin);
      rows.output = output.at(run.begin);
      rows.count = run.size() * width_;
      routine_(rows);
    }
  }

 private:
  NormRoutine routine_;
  NormRows settings_;
  int64_t width_;
};

/// What the kernels for rows and for pixels share.
template <class Base, bool kPerPixel>
class NormKernel : public Base {
 public:
  NormKernel(Target target, NormRoutine routine)
      : Base(kernel_name(kPerPixel ? "layer_norm_pixels" : "layer_norm", target),
             {kPerPixel ? Layout::channels_last : Layout::planar}),
        routine_(routine),
        facts_(facts_of(target)) {}

  std::optional<std::string> refusal(const Request& request) const final {
    const auto* norm = request.node.as<LayerNorm>();
    if (norm == nullptr || norm->per_pixel != kPerPixel) return kOtherOperator;
    if (element_count(request.node.output()->shape) == 0) return "it is empty";
    return {};
  }

  double cost(const Request& request) const final {
    constexpr int64_t kVectorInstructions = 8;
    constexpr int64_t kRowInstructions = 8;
    const Shape& shape = request.node.output()->shape;
    const int64_t length = element_count(request.node.as<LayerNorm>()->row_of(shape));
    const int64_t rows = element_count(shape) / length;
    return facts_.cycles *
           static_cast<double>(
               rows * (kRowInstructions + (kVectorInstructions * ceil_div(length, facts_.lanes))));
  }

  Access reads(const Request& /*request*/, int input) const final {
    return kPerPixel && input == 0 ? Access::pitched : Access::dense;
  }
  Access writes(const Request& /*request*/) const final {
    return kPerPixel ? Access::pitched : Access::dense;
  }
  bool may_overwrite(const Request& request, int input) const final {
    return input == 0 && std::ranges::count(request.node.inputs, request.node.inputs[0]) == 1;
  }

 protected:
  NormRoutine routine_;

 private:
  TargetFacts facts_;
};

class RowsKernel final : public NormKernel<Kernel, false> {
 public:
  using NormKernel::NormKernel;

  std::unique_ptr<Task> prepare(const Call& call, Context& context) const override {
    return std::make_unique<RowsTask>(routine_, call,
                                      task_count(cost({*call.node}), context.threads()));
  }
};

class PixelsKernel final : public NormKernel<StageKernel, true> {
 public:
  using NormKernel::NormKernel;

  Footprint footprint(const Call& call) const override {
    return {.channel_step = call.outputs[0].shape[1], .pixelwise = true};
  }
  std::unique_ptr<Stage> make_stage(const Call& call, Context& /*context*/) const override {
    return std::make_unique<PixelsStage>(routine_, call);
  }
};

}  // namespace

void add_layer_norm_kernels(KernelList& kernels, const TargetSet& targets) {
  targets.for_each_simd([&]<Target kTarget>() {
    kernels.push_back(std::make_unique<RowsKernel>(kTarget, norm_routine<kTarget>()));
    kernels.push_back(std::make_unique<PixelsKernel>(kTarget, norm_routine<kTarget>()));
  });
}

}  // namespace dwell::cpu
