#include <algorithm>
#include <utility>

#include "runtime/engine.h"
#include "runtime/explain.h"
#include "runtime/output_pool.h"

namespace dwell {
namespace {

class PlanRunner final : public Runner {
 public:
  PlanRunner(std::string device_name, Device& device, const PlanOptions& options,
             OutputPool& output_pool, Plan plan)
      : device_name_(std::move(device_name)),
        device_(device),
        options_(options),
        output_pool_(output_pool),
        plan_(std::move(plan)),
        executable_(device.compile(plan_)) {}

  std::vector<Tensor> run(std::span<const Tensor> inputs,
                          std::span<double> seconds) const override {
    const bool stays_on_cuda = std::ranges::any_of(inputs, &Tensor::is_on_cuda);
    std::vector<Tensor> outputs;
    outputs.reserve(plan_.graph.outputs().size());
    for (const Output& output : plan_.graph.outputs()) {
      Shape shape = output.value->shape;
      if (plan_.rounds > 1) shape[0] *= plan_.rounds;
      const DType dtype = output.value->dtype;
      outputs.push_back(stays_on_cuda ? Tensor(dtype, std::move(shape), nullptr)
                                      : output_pool_.make(dtype, std::move(shape)));
    }
    executable_->run(inputs, outputs, seconds);
    return outputs;
  }

  Explanation explain() const override {
    Explanation explanation{.device = device_name_,
                            .isa = device_.isa(),
                            .threads = device_.threads(),
                            .arena_bytes = plan_.arena_bytes,
                            .live_bytes = plan_.live_bytes,
                            .steps = explain_steps(plan_, device_.kernels())};
    for (size_t step = 0; step < plan_.steps.size(); ++step) {
      const int64_t weight_bytes = executable_->weight_bytes(step);
      StepInfo& info = explanation.steps[step];
      info.bytes = (info.bytes + weight_bytes) * plan_.rounds;
      info.multiply_adds *= plan_.rounds;
      explanation.weight_bytes += weight_bytes;
    }
    return explanation;
  }

  std::optional<Planned> planned() override { return Planned{plan_, device_, options_}; }

 private:
  std::string device_name_;
  Device& device_;
  const PlanOptions& options_;
  OutputPool& output_pool_;
  Plan plan_;
  std::unique_ptr<Executable> executable_;
};

class PlanningEngine final : public Engine {
 public:
  PlanningEngine(std::string name, std::unique_ptr<Device> device, PlanOptions options)
      : name_(std::move(name)), device_(std::move(device)), options_(std::move(options)) {}

  bool optimizes() const override { return true; }
  int cuda_index() const override { return device_->cuda_index(); }

  std::unique_ptr<Runner> prepare(const Graph& graph, std::span<const Shape> shapes) override {
    return std::make_unique<PlanRunner>(name_, *device_, options_, output_pool_,
                                        make_plan(graph, shapes, *device_, options_));
  }

 private:
  std::string name_;
  std::unique_ptr<Device> device_;
  PlanOptions options_;
  OutputPool output_pool_;
};

}  // namespace

std::unique_ptr<Engine> planning_engine(std::string name, std::unique_ptr<Device> device,
                                        PlanOptions options) {
  return std::make_unique<PlanningEngine>(std::move(name), std::move(device), std::move(options));
}

}  // namespace dwell
