// A Siamese tracker correlates one map with another, and StyleGAN computes its filters from a
// style. This kernel packs such weights in each run, for the kernel that would take them as
// constants.
#include <algorithm>

#include "cpu/conv/kernels.h"

namespace dwell::cpu {
namespace {

constexpr std::array kParameters = {Conv::kWeights, Conv::kBias};

bool is_fed(const Value* parameter) { return parameter != nullptr && !parameter->constant; }

/// A twin of a convolution whose fed weights and bias are constants.
class ConstantTwin {
 public:
  /// `elements` gives those of an input.
  template <class Elements>
  ConstantTwin(const Node& conv, Elements elements) : node_(conv) {
    for (const int input : kParameters) {
      if (!is_fed(conv.input(input))) continue;
      Value& twin = values_.at(input - Conv::kWeights);
      twin = {.shape = conv.inputs[input]->shape, .is_specialized = true};
      twin.constant = Tensor::borrow(DType::f32, twin.shape, elements(input));
      node_.inputs[input] = &twin;
    }
  }
  explicit ConstantTwin(const Node& conv)
      : ConstantTwin(conv, [](int /*input*/) { return nullptr; }) {}
  ConstantTwin(const ConstantTwin&) = delete;
  ConstantTwin& operator=(const ConstantTwin&) = delete;

  const Node& node() const { return node_; }

 private:
  std::array<Value, 2> values_;
  Node node_;
};

class FedTask final : public Task {
 public:
  FedTask(Call call, const Kernel& kernel, const Context& context)
      : call_(std::move(call)),
        kernel_(kernel),
        targets_(context.targets()),
        threads_(context.threads()) {
    Tensor zeros(DType::f32, call_.node->inputs[Conv::kWeights]->shape);
    std::ranges::fill(zeros.elements<float>(), 0);
    with_task([&](int /*input*/) { return zeros.data(); },
              [&](const Task& task) {
                scratch_bytes_ = task.scratch_bytes();
                parallelism_ = task.parallelism();
              });
  }

  void run(const Frame& frame) const override {
    with_task([&](int input) { return frame.address(call_.inputs[input]); },
              [&](const Task& task) { task.run(frame); });
  }

  int64_t scratch_bytes() const override { return scratch_bytes_; }
  int64_t parallelism() const override { return parallelism_; }

 private:
  template <class Elements, class Use>
  void with_task(Elements elements, Use use) const {
    const ConstantTwin twin(*call_.node, elements);
    Call call = call_;
    call.kernel = &kernel_;
    call.node = &twin.node();
    for (const int input : kParameters) {
      if (input < std::ssize(call.inputs)) call.inputs[input].buffer = -1;
    }
    Context context(targets_, threads_);
    use(*kernel_.prepare(call, context));
  }

  Call call_;
  const Kernel& kernel_;
  TargetSet targets_;
  int threads_;
  int64_t scratch_bytes_ = 0;
  int64_t parallelism_ = 1;
};

class FedKernel final : public Kernel {
 public:
  explicit FedKernel(std::vector<const Kernel*> kernels)
      : Kernel("fed_conv_f32", {Layout::channels_last}), kernels_(std::move(kernels)) {}

  std::optional<std::string> refusal(const Request& request) const override {
    const Node& node = request.node;
    if (node.as<Conv>() == nullptr || node.inputs[0]->dtype != DType::f32 ||
        (!is_fed(node.input(Conv::kWeights)) && !is_fed(node.input(Conv::kBias)))) {
      return kOtherOperator;
    }
    if (cheapest(node).kernel == nullptr) return "no kernel would take it with constant weights";
    return {};
  }

  double cost(const Request& request) const override {
    constexpr double kPreparing = 20'000;
    constexpr double kPackingAWeight = 4;
    const auto weights =
        static_cast<double>(element_count(request.node.inputs[Conv::kWeights]->shape));
    return cheapest(request.node).cost + kPreparing + (kPackingAWeight * weights);
  }

  Access reads(const Request& request, int input) const override {
    if (input == Conv::kWeights || input == Conv::kBias) {
      return is_fed(request.node.input(input)) ? Access::planar : Access::none;
    }
    return cheapest(request.node).kernel->reads({request.node, request.layout}, input);
  }

  std::unique_ptr<Task> prepare(const Call& call, Context& context) const override {
    return std::make_unique<FedTask>(call, *cheapest(*call.node).kernel, context);
  }

 private:
  struct Choice {
    const Kernel* kernel = nullptr;
    double cost = 0;
  };

  Choice cheapest(const Node& conv) const {
    const ConstantTwin twin(conv);
    const Request request{twin.node(), Layout::channels_last};
    Choice best;
    for (const Kernel* kernel : kernels_) {
      if (kernel->refusal(request)) continue;
      const double cost = kernel->cost(request);
      if (best.kernel == nullptr || cost < best.cost) best = {kernel, cost};
    }
    return best;
  }

  std::vector<const Kernel*> kernels_;
};

}  // namespace

void add_fed_kernel(KernelList& list) {
  std::vector<const Kernel*> kernels(list.size());
  std::ranges::transform(list, kernels.begin(), [](const auto& kernel) { return kernel.get(); });
  list.push_back(std::make_unique<FedKernel>(std::move(kernels)));
}

}  // namespace dwell::cpu
