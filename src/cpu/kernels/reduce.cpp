#include "cpu/kernels/reduce.h"

#include <algorithm>

namespace dwell::cpu {
namespace {

/// The axes that a Reduce or an ArgExtreme removes, if they are neighbours.
std::optional<Interval> axes_of(const Node& node) {
  const size_t rank = node.inputs[0]->shape.size();
  const auto* reduce = node.as<Reduce>();
  Shape axes = reduce != nullptr ? reduce->axes : Shape{node.as<ArgExtreme>()->axis};
  if (axes.empty()) return Interval{0, static_cast<int64_t>(rank)};
  for (int64_t& axis : axes) axis = normalize_axis(axis, rank);
  std::ranges::sort(axes);
  const auto has_gap = [](int64_t a, int64_t b) { return b > a + 1; };
  if (std::ranges::adjacent_find(axes, has_gap) != axes.end()) return std::nullopt;
  return Interval{axes.front(), axes.back() + 1};
}

/// What the two kernels share: all but the operator and its routine.
class ReductionKernel : public Kernel {
 public:
  ReductionKernel(std::string_view family, Target target, ReduceRoutines routines,
                  CopyRoutines copy)
      : Kernel(kernel_name(family, target), {Layout::planar}),
        routines_(routines),
        facts_(facts_of(target)),
        copy_(copy) {}

  double cost(const Request& request) const override {
    const Value& input = *request.node.inputs[0];
    const int64_t fibers = std::max<int64_t>(element_count(request.node.output()->shape), 1);
    const int64_t lanes = int64_t{facts_.lanes} * (input.dtype == DType::u8 ? 4 : 1);
    const int64_t length = element_count(input.shape) / fibers;
    const Interval axes = axes_of(request.node).value_or(Interval());
    constexpr int64_t kFoldingLanes = 4;
    const bool goes_along = request.node.as<Reduce>() != nullptr && axes.end == input.rank();
    const int64_t across = length * ceil_div(fibers, lanes);
    const int64_t vectors =
        goes_along ? std::min(across, fibers * (ceil_div(length, lanes) + kFoldingLanes)) : across;
    return 6 * facts_.cycles * static_cast<double>(vectors);
  }

  Access reads(const Request& request, int /*input*/) const override {
    const Interval axes = axes_of(request.node).value_or(Interval());
    return axes.size() == 1 ? fiber_access(*request.node.inputs[0], static_cast<int>(axes.begin))
                            : Access::dense;
  }
  Access writes(const Request& /*request*/) const override { return Access::dense; }

  std::unique_ptr<Task> prepare(const Call& call, Context& context) const override {
    return make_fiber_task({.axes = axes_of(*call.node).value_or(Interval()),
                            .across = routine_for(*call.node),
                            .along = routine_along(*call.node),
                            .cycles = cost({*call.node})},
                           call, copy_, context.threads());
  }

 protected:
  virtual BundleRoutine routine_for(const Node& node) const = 0;
  virtual BundleRoutine routine_along(const Node& /*node*/) const { return {}; }

  ReduceRoutines routines_;

 private:
  TargetFacts facts_;
  CopyRoutines copy_;
};

class ReduceKernel final : public ReductionKernel {
 public:
  using ReductionKernel::ReductionKernel;

  std::optional<std::string> refusal(const Request& request) const override {
    const auto* reduce = request.node.as<Reduce>();
    if (reduce == nullptr) return kOtherOperator;
    if (request.node.output()->dtype != DType::f32) return "the input is not float32";
    if (reduce->kind == Reduce::Kind::product) return "it is a product";
    if (!axes_of(request.node)) return "the axes are not neighbours";
    return {};
  }

 private:
  BundleRoutine routine_for(const Node& node) const override {
    return [routine = routines_.reduce_f32, kind = node.as<Reduce>()->kind](const Bundle& bundle) {
      routine(bundle, kind);
    };
  }
  BundleRoutine routine_along(const Node& node) const override {
    return [routine = routines_.reduce_along,
            kind = node.as<Reduce>()->kind](const Bundle& bundle) { routine(bundle, kind); };
  }
};

class ArgExtremeKernel final : public ReductionKernel {
 public:
  using ReductionKernel::ReductionKernel;

  std::optional<std::string> refusal(const Request& request) const override {
    if (request.node.as<ArgExtreme>() == nullptr) return kOtherOperator;
    const DType dtype = request.node.inputs[0]->dtype;
    if (dtype != DType::f32 && dtype != DType::u8) return "the input is neither float32 nor uint8";
    return {};
  }

 private:
  BundleRoutine routine_for(const Node& node) const override {
    const ArgExtreme& op = *node.as<ArgExtreme>();
    const Search search{op.smallest, op.last_of_equals, op.index_type == DType::i64};
    const SearchRoutine routine =
        node.inputs[0]->dtype == DType::u8 ? routines_.search_u8 : routines_.search_f32;
    return [=](const Bundle& bundle) { routine(bundle, search); };
  }
};

}  // namespace

void add_reduce_kernels(KernelList& kernels, const TargetSet& targets) {
  targets.for_each_simd([&]<Target kTarget>() {
    const ReduceRoutines routines = reduce_routines<kTarget>();
    const CopyRoutines copy = copy_routines<kTarget>();
    kernels.push_back(std::make_unique<ReduceKernel>("reduce", kTarget, routines, copy));
    kernels.push_back(std::make_unique<ArgExtremeKernel>("arg_extreme", kTarget, routines, copy));
  });
}

}  // namespace dwell::cpu
