#include "cpu/kernels/softmax.h"

#include "ops/nn/softmax.h"
#include "ops/rules.h"

namespace dwell::cpu {
namespace {

/// A double holds the sum of this many 8-bit weights exactly.
constexpr int64_t kLongestByteFiber = int64_t{1} << 23;

bool is_quantized(const Node& node) { return node.output()->dtype == DType::u8; }

int axis_of(const Node& node) {
  return normalize_axis(node.as<Softmax>()->axis, node.output()->shape.size());
}

class SoftmaxKernel final : public Kernel {
 public:
  SoftmaxKernel(Target target, SoftmaxRoutines routines, CopyRoutines copy)
      : Kernel(kernel_name("softmax", target), {Layout::planar, Layout::channels_last}),
        facts_(facts_of(target)),
        routines_(routines),
        copy_(copy) {}

  std::optional<std::string> refusal(const Request& request) const override {
    if (request.node.as<Softmax>() == nullptr) return kOtherOperator;
    if (request.layout != Layout::planar && axis_of(request.node) != 1) {
      return "the axis is not the channels";
    }
    const int64_t length = request.node.output()->shape[axis_of(request.node)];
    if (is_quantized(request.node) && length > kLongestByteFiber) return "the axis is too long";
    return {};
  }

  double cost(const Request& request) const override {
    const int64_t vectors = ceil_div(element_count(request.node.output()->shape), facts_.lanes);
    const double instructions = request.layout == Layout::planar ? 14 : 20;
    return instructions * facts_.cycles * static_cast<double>(vectors);
  }

  Access reads(const Request& request, int /*input*/) const override {
    return fiber_access(*request.node.inputs[0], axis_of(request.node));
  }
  bool may_overwrite(const Request& /*request*/, int /*input*/) const override { return true; }

  std::unique_ptr<Task> prepare(const Call& call, Context& context) const override {
    const int axis = axis_of(*call.node);
    FiberWork work{.axes = {axis, axis + 1}, .cycles = cost({*call.node, call.layout})};
    is_quantized(*call.node) ? bind_bytes(*call.node, work) : bind_floats(*call.node, work);
    return make_fiber_task(std::move(work), call, copy_, context.threads());
  }

 private:
  void bind_floats(const Node& node, FiberWork& work) const {
    const FloatSoftmax softmax{node.as<Softmax>()->logarithm, node.reproducible};
    const auto bound = [softmax](auto routine) {
      return [=](const Bundle& bundle) { routine(bundle, softmax); };
    };
    work.across = bound(routines_.across);
    work.along = bound(routines_.along);
  }

  void bind_bytes(const Node& node, FiberWork& work) const {
    const auto bound = [weights = Softmax::weights(node),
                        output = per_tensor(*node.output())](auto routine) {
      return [=](const Bundle& bundle) {
        routine(bundle, {weights.data(), output.scale, output.zero_point});
      };
    };
    work.across = bound(routines_.bytes_across);
    work.along = bound(routines_.bytes_along);
  }

  TargetFacts facts_;
  SoftmaxRoutines routines_;
  CopyRoutines copy_;
};

}  // namespace

void add_softmax_kernels(KernelList& kernels, const TargetSet& targets) {
  targets.for_each_simd([&]<Target kTarget>() {
    kernels.push_back(std::make_unique<SoftmaxKernel>(kTarget, softmax_routines<kTarget>(),
                                                      copy_routines<kTarget>()));
  });
}

}  // namespace dwell::cpu
