#include "cpu/kernels/reduce.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "cpu/kernels/mean.h"
#include "cpu/kernels/plain_maps.h"
#include "graph/tensors.h"

namespace dwell::cpu {
namespace {

/// The axes that a Reduce or an ArgExtreme removes, if they are neighbours.
std::optional<Interval> axes_of(const Node& node) {
  const Shape& shape = node.inputs[0]->shape;
  const size_t rank = shape.size();
  const auto* reduce = node.as<Reduce>();
  Shape axes = reduce != nullptr ? reduce->axes : Shape{node.as<ArgExtreme>()->axis};
  if (axes.empty()) return Interval{0, static_cast<int64_t>(rank)};
  for (int64_t& axis : axes) axis = normalize_axis(axis, rank);
  std::ranges::sort(axes);
  const auto has_gap = [](int64_t a, int64_t b) { return b > a + 1; };
  const auto are_apart = [&] { return std::ranges::adjacent_find(axes, has_gap) != axes.end(); };
  // An axis of one does not count. LiteRT's converter adds one to each mean of a LayerNorm.
  while (are_apart() && shape[axes.front()] == 1) axes.erase(axes.begin());
  while (are_apart() && shape[axes.back()] == 1) axes.pop_back();
  if (are_apart()) return std::nullopt;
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
    if (!is_float(request.node.output()->dtype)) return kOtherOperator;
    if (request.node.output()->dtype != DType::f32) return "the input is not float32";
    if (reduce->kind == Reduce::Kind::product) return "it is a product";
    if (request.node.reproducible && is_image_mean(request.node)) return kOtherBits;
    if (!axes_of(request.node)) return "the axes are not neighbours";
    return {};
  }

 private:
  BundleRoutine routine_for(const Node& node) const override {
    return [routine = routines_.reduce_f32, kind = node.as<Reduce>()->kind,
            reproducible = node.reproducible](const Bundle& bundle) {
      routine(bundle, kind, reproducible);
    };
  }
  BundleRoutine routine_along(const Node& node) const override {
    return [routine = routines_.reduce_along, kind = node.as<Reduce>()->kind,
            reproducible = node.reproducible](const Bundle& bundle) {
      routine(bundle, kind, reproducible);
    };
  }
};

/// For plain integers, in loops that the compiler vectorizes.
template <class T, class Fold>
struct IntegerFolds {
  static void across(const Bundle& bundle) {
    auto* const to = reinterpret_cast<T*>(bundle.output.data);
    std::copy_n(reinterpret_cast<const T*>(bundle.input.data), bundle.count, to);
    for (int64_t index = 1; index < bundle.length; ++index) {
      const auto* next =
          reinterpret_cast<const T*>(bundle.input.data + (index * bundle.input.step));
      std::transform(to, to + bundle.count, next, to, Fold());
    }
  }

  static void along(const Bundle& bundle) {
    for (int64_t fiber = 0; fiber < bundle.count; ++fiber) {
      const auto* from =
          reinterpret_cast<const T*>(bundle.input.data + (fiber * bundle.input.pitch));
      *reinterpret_cast<T*>(bundle.output.data + (fiber * bundle.output.pitch)) =
          std::accumulate(from + 1, from + bundle.length, *from, Fold());
    }
  }
};

class IntegerReduceKernel final : public ReductionKernel {
 public:
  using ReductionKernel::ReductionKernel;

  std::optional<std::string> refusal(const Request& request) const override {
    const Node& node = request.node;
    if (node.as<Reduce>() == nullptr || is_float(node.output()->dtype)) return kOtherOperator;
    if (!routine_for(node)) return "it has no loop for this type and kind";
    if (element_count(node.inputs[0]->shape) == 0) return "the input is empty";
    if (!axes_of(node)) return "the axes are not neighbours";
    return {};
  }

 private:
  static BundleRoutine pick(const Node& node, bool along) {
    const auto of = [&]<class T>(T) -> BundleRoutine {
      const auto by = [&]<class Fold>(Fold) {
        return along ? IntegerFolds<T, Fold>::along : IntegerFolds<T, Fold>::across;
      };
      const Reduce::Kind kind = node.as<Reduce>()->kind;
      if (kind == Reduce::Kind::max) return by(Greatest());
      if (kind == Reduce::Kind::min) return by(Least());
      if (kind == Reduce::Kind::sum && sizeof(T) > 1) return by(Wrapped<std::plus<>>());
      return {};
    };
    switch (node.output()->dtype) {
      case DType::i32: return of(int32_t{});
      case DType::i64: return of(int64_t{});
      case DType::boolean:
      case DType::u8: return of(uint8_t{});
      default: return {};
    }
  }

  BundleRoutine routine_for(const Node& node) const override { return pick(node, false); }
  BundleRoutine routine_along(const Node& node) const override { return pick(node, true); }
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
    kernels.push_back(
        std::make_unique<IntegerReduceKernel>("integer_reduce", kTarget, routines, copy));
  });
}

}  // namespace dwell::cpu
