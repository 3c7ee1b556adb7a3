#include "plan/reference_device.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "ops/interpret.h"

namespace dwell {
namespace {

class AnyNode final : public Kernel {
 public:
  AnyNode() : Kernel("reference", {Layout::planar}) {}

  std::optional<std::string> refusal(const Request& /*request*/) const override { return {}; }
  double cost(const Request& /*request*/) const override { return 0; }
  Access reads(const Request& /*request*/, int /*input*/) const override { return Access::dense; }
};

class Interpreter final : public Executable {
 public:
  explicit Interpreter(const Graph& graph) : graph_(graph) {}

  void run(const Job& job, RunContext& context) const override {
    using Clock = std::chrono::steady_clock;
    auto seconds = job.seconds.begin();
    auto start = Clock::now();
    const std::vector<Tensor> results = interpret(graph_, job.inputs, [&] {
      context.stop.check();
      if (job.seconds.empty()) return;
      const auto now = Clock::now();
      *seconds++ = std::chrono::duration<double>(now - std::exchange(start, now)).count();
    });
    for (size_t index = 0; const Tensor& result : results) {
      std::copy_n(static_cast<const std::byte*>(result.data()), result.byte_size(),
                  static_cast<std::byte*>(job.outputs[index++].data()));
    }
  }

 private:
  const Graph& graph_;
};

class ReferenceDevice final : public Device {
 public:
  std::string isa() const override { return "portable"; }
  bool interprets() const override { return true; }
  std::span<const Kernel* const> kernels() const override { return {&list_, 1}; }
  std::unique_ptr<Executable> compile(const Plan& plan) override {
    return std::make_unique<Interpreter>(plan.graph);
  }

 private:
  AnyNode kernel_;
  const Kernel* list_ = &kernel_;
};

}  // namespace

std::unique_ptr<Device> open_reference_device() { return std::make_unique<ReferenceDevice>(); }

}  // namespace dwell
