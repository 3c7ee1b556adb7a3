#include "cpu/kernels/map.h"

#include <algorithm>

#include "cpu/kernels/image.h"

namespace dwell::cpu {
namespace {

bool is_like_output(const Node& node, int input) {
  return node.inputs[input]->shape == node.output()->shape &&
         node.inputs[input]->dtype == node.output()->dtype;
}

class PackedMapKernel final : public StageKernel {
 public:
  PackedMapKernel(std::string name, std::shared_ptr<const MapFamily> family)
      : StageKernel(std::move(name), packed_layouts()), family_(std::move(family)) {}

  std::optional<std::string> refusal(const Request& request) const override {
    if (auto reason = family_->refusal(request.node)) return reason;
    const auto has_planes = [](const Value* input) {
      return input->rank() == 3 && input->shape[0] > 1 && input->shape[1] * input->shape[2] > 1;
    };
    if (std::ranges::any_of(request.node.inputs, has_planes)) return "an operand is always planar";
    return {};
  }

  double cost(const Request& request) const override {
    const ImageSize size(request.node.output()->shape);
    const int64_t group = adjacent_channels(request.layout, size.channels);
    return family_->cost(request.node, size.pixels() * round_up(size.channels, group));
  }

  Access reads(const Request& request, int input) const override {
    const bool is_spread = ImageSize(request.node.inputs[input]->shape).channels == 1 &&
                           request.node.output()->shape[1] > 1;
    return is_spread ? Access::any : Access::pitched;
  }

  bool may_overwrite(const Request& request, int input) const override {
    return is_like_output(request.node, input);
  }

  Footprint footprint(const Call& call) const override {
    const ImageSize first(call.inputs[0].shape);
    const ImageSize output(call.outputs[0].shape);
    Footprint result{.channelwise = first.channels == output.channels,
                     .channel_step = kChannelStep,
                     .pixelwise = true};
    if (first.rows != output.rows) result.reach.assign(output.rows, {0, 1});
    return result;
  }

  std::unique_ptr<Stage> make_stage(const Call& call, Context& /*context*/) const override {
    return make_map_stage(family_->make_map(*call.node), call);
  }

 private:
  std::shared_ptr<const MapFamily> family_;
};

class PlanarMapKernel final : public Kernel {
 public:
  PlanarMapKernel(std::string name, std::shared_ptr<const MapFamily> family, CopyRoutines copy)
      : Kernel(std::move(name), {Layout::planar}), family_(std::move(family)), copy_(copy) {}

  std::optional<std::string> refusal(const Request& request) const override {
    return family_->refusal(request.node);
  }

  double cost(const Request& request) const override {
    // A tie goes to the stage, which can be fused.
    return family_->cost(request.node, element_count(request.node.output()->shape)) + 1;
  }

  Access reads(const Request& request, int input) const override {
    // An image has other layouts to choose from, so the planner should see what reordering costs.
    return request.node.inputs[input]->rank() == 4 ? Access::pitched : Access::strided;
  }
  Access writes(const Request& /*request*/) const override { return Access::dense; }

  bool may_overwrite(const Request& request, int input) const override {
    return is_like_output(request.node, input);
  }

  std::unique_ptr<Task> prepare(const Call& call, Context& context) const override {
    const int64_t tasks = task_count(cost({*call.node}), context.threads());
    return make_map_task(family_->make_map(*call.node), call, copy_, tasks);
  }

 private:
  std::shared_ptr<const MapFamily> family_;
  CopyRoutines copy_;
};

}  // namespace

void add_planar_map_kernel(KernelList& kernels, std::string name,
                           const std::shared_ptr<const MapFamily>& family,
                           const CopyRoutines& copy) {
  kernels.push_back(std::make_unique<PlanarMapKernel>(std::move(name), family, copy));
}

void add_map_kernels(KernelList& kernels, const std::string& name, Target target,
                     const std::shared_ptr<const MapFamily>& family, const CopyRoutines& copy) {
  kernels.push_back(std::make_unique<PackedMapKernel>(kernel_name(name, target), family));
  add_planar_map_kernel(kernels, kernel_name(name + "_planar", target), family, copy);
}

}  // namespace dwell::cpu
