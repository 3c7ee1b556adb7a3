// A chain takes one image at a time, so a fully connected layer would read its weights again for
// each, and so would a linear layer on short rows of tokens. This kernel hands the batch to a
// pointwise kernel as one image.
#include <list>

#include "cpu/conv/kernels.h"

namespace dwell::cpu {
namespace {

/// A twin of a call in which [N, C, 1, W] tensors are [1, C, N, W], or [1, C, 1, N] if W is 1, and
/// the task that runs it.
class BatchAsImage final : public Task {
 public:
  BatchAsImage(const Call& call, const Kernel& pointwise, Context& context)
      : node_(*call.node), call_(call), batch_axis_(call.outputs[0].shape[3] == 1 ? 3 : 2) {
    call_.kernel = &pointwise;
    call_.node = &node_;
    turn(node_.outputs[0], call_.outputs[0]);
    for (size_t input = 0; input < node_.inputs.size(); ++input) {
      if (call_.inputs[input].buffer >= 0) turn(node_.inputs[input], call_.inputs[input]);
    }
    task_ = pointwise.prepare(call_, context);
  }

  void run(const Frame& frame) const override { task_->run(frame); }
  int64_t scratch_bytes() const override { return task_->scratch_bytes(); }
  int64_t parallelism() const override { return task_->parallelism(); }

 private:
  void turn(Value*& value, Descriptor& tensor) {
    if (value->rank() != 4) return;
    value = &values_.emplace_back(*value);
    for (int64_t* axes : {value->shape.data(), tensor.shape.data(), tensor.pitches.data()}) {
      std::swap(axes[0], axes[batch_axis_]);
    }
  }

  std::list<Value> values_;
  Node node_;
  Call call_;
  int batch_axis_;
  std::unique_ptr<Task> task_;
};

class BatchKernel final : public Kernel {
 public:
  BatchKernel(std::string name, const Kernel& pointwise)
      : Kernel(std::move(name), {Layout::channels_last}), pointwise_(pointwise) {}

  std::optional<std::string> refusal(const Request& request) const override {
    const Shape& shape = request.node.output()->shape;
    constexpr int64_t kLongRow = 64;
    if (shape[0] == 1 || shape[2] != 1 || shape[3] >= kLongRow) return kOtherOperator;
    return pointwise_.refusal(request);
  }
  /// A lone pixel waits for the weights, and takes several times as long as one of a tile.
  double cost(const Request& request) const override {
    const auto pixels = static_cast<double>(request.node.output()->shape[3]);
    return pointwise_.cost(request) * pixels / (pixels + 3);
  }
  Access reads(const Request& request, int input) const override {
    return pointwise_.reads(request, input);
  }
  bool lowers_precision() const override { return pointwise_.lowers_precision(); }

  std::unique_ptr<Task> prepare(const Call& call, Context& context) const override {
    return std::make_unique<BatchAsImage>(call, pointwise_, context);
  }

 private:
  const Kernel& pointwise_;
};

}  // namespace

std::unique_ptr<Kernel> make_batch_kernel(std::string name, const Kernel& pointwise) {
  return std::make_unique<BatchKernel>(std::move(name), pointwise);
}

}  // namespace dwell::cpu
