#include "cpu/kernels/reference.h"

#include <algorithm>

#include "ops/interpret.h"

namespace dwell::cpu {
namespace {

class ReferenceTask final : public Task {
 public:
  explicit ReferenceTask(Call call) : call_(std::move(call)) {}

  void run(const Frame& frame) const override {
    const std::vector<Tensor> results = evaluate(frame);
    for (size_t index = 0; index < results.size(); ++index) {
      std::copy_n(static_cast<const std::byte*>(results[index].data()), results[index].byte_size(),
                  frame.address(call_.outputs[index]));
    }
  }

 private:
  std::vector<Tensor> evaluate(const Frame& frame) const {
    std::vector<Tensor> inputs;
    inputs.reserve(call_.inputs.size());
    for (const Descriptor& input : call_.inputs) {
      inputs.push_back(input.buffer < 0
                           ? Tensor()
                           : Tensor::borrow(input.dtype, input.shape, frame.address(input)));
    }
    return interpret(*call_.node, inputs);
  }

  Call call_;
};

class ReferenceKernel final : public Kernel {
 public:
  ReferenceKernel() : Kernel("reference", {Layout::planar}) {}

  std::optional<std::string> refusal(const Request& /*request*/) const override { return {}; }

  double cost(const Request& request) const override {
    constexpr double kCallCycles = 2000;
    constexpr double kElementCycles = 50;
    return kCallCycles +
           (kElementCycles * static_cast<double>(element_count(request.node.output()->shape)));
  }

  Access reads(const Request& /*request*/, int /*input*/) const override { return Access::dense; }
  Access writes(const Request& /*request*/) const override { return Access::dense; }

  std::unique_ptr<Task> prepare(const Call& call, Context& /*context*/) const override {
    return std::make_unique<ReferenceTask>(call);
  }
};

}  // namespace

void add_reference_kernel(KernelList& kernels) {
  kernels.push_back(std::make_unique<ReferenceKernel>());
}

}  // namespace dwell::cpu
