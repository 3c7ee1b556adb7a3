#include "ops/nn/layer_norm.h"

#include <algorithm>

#include "cpu/kernels/layer_norm.h"
#include "cpu/kernels/loops.h"

namespace dwell::cpu {
namespace {

class LayerNormTask final : public Task {
 public:
  LayerNormTask(NormRoutine routine, Call call, int64_t tasks)
      : routine_(routine), call_(std::move(call)), op_(*call_.node->as<LayerNorm>()) {
    const std::span<const int64_t> shape = call_.outputs[0].shape;
    const int axis = normalize_axis(op_.axis, shape.size());
    rows_ = element_count(shape.first(axis));
    length_ = element_count(shape.subspan(axis));
    tasks_ = std::min(tasks, rows_);
  }

  void run(const Frame& frame) const override {
    const auto input = [&](size_t index) {
      return call_.node->input(index) != nullptr ? frame.address<float>(call_.inputs[index])
                                                 : nullptr;
    };
    frame.team.for_each(tasks_, [&](int64_t task, int /*member*/) {
      const Interval share = piece_of(rows_, task, tasks_);
      routine_({.input = frame.address<float>(call_.inputs[0]) + (share.begin * length_),
                .output = frame.address<float>(call_.outputs[0]) + (share.begin * length_),
                .count = share.size(),
                .length = length_,
                .scale = input(LayerNorm::kScale),
                .shift = input(LayerNorm::kShift),
                .epsilon = op_.epsilon,
                .centres = op_.centres});
    });
  }

  int64_t parallelism() const override { return tasks_; }

 private:
  NormRoutine routine_;
  Call call_;
  const LayerNorm& op_;
  int64_t rows_;
  int64_t length_;
  int64_t tasks_;
};

class LayerNormKernel final : public Kernel {
 public:
  LayerNormKernel(Target target, NormRoutine routine)
      : Kernel(kernel_name("layer_norm", target), {Layout::planar}),
        facts_(facts_of(target)),
        routine_(routine) {}

  std::optional<std::string> refusal(const Request& request) const override {
    if (request.node.as<LayerNorm>() == nullptr) return kOtherOperator;
    return {};
  }

  double cost(const Request& request) const override {
    const int64_t vectors = ceil_div(element_count(request.node.output()->shape), facts_.lanes);
    return 12 * facts_.cycles * static_cast<double>(vectors);
  }

  Access reads(const Request& /*request*/, int /*input*/) const override { return Access::dense; }
  Access writes(const Request& /*request*/) const override { return Access::dense; }
  bool may_overwrite(const Request& request, int input) const override {
    return input == 0 && std::ranges::count(request.node.inputs, request.node.inputs[0]) == 1;
  }

  std::unique_ptr<Task> prepare(const Call& call, Context& context) const override {
    return std::make_unique<LayerNormTask>(routine_, call,
                                           task_count(cost({*call.node}), context.threads()));
  }

 private:
  TargetFacts facts_;
  NormRoutine routine_;
};

}  // namespace

void add_layer_norm_kernels(KernelList& kernels, const TargetSet& targets) {
  targets.for_each_simd([&]<Target kTarget>() {
    kernels.push_back(std::make_unique<LayerNormKernel>(kTarget, norm_routine<kTarget>()));
  });
}

}  // namespace dwell::cpu
