#include "cpu/kernels/selection.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <utility>

#include "cpu/kernels/loops.h"
#include "ops/copy.h"
#include "ops/interpret.h"
#include "ops/math/search.h"

namespace dwell::cpu {
namespace {

/// Keeps the best of a row in a buffer. Whenever that fills, all but k go, and the worst that stays
/// is the bound for the rest of the row.
class TopKTask final : public Task {
 public:
  TopKTask(const SelectionRoutines& routines, Call call, int64_t tasks)
      : call_(std::move(call)),
        smallest_(call_.node->as<TopK>()->smallest),
        skip_(smallest_ ? routines.skip_at_least : routines.skip_at_most),
        split_(call_.node->inputs[0]->shape,
               normalize_axis(call_.node->as<TopK>()->axis, call_.inputs[0].shape.size())),
        k_(element_count(call_.outputs[0].shape) / (split_.outer * split_.inner)),
        capacity_(std::min(split_.size, (2 * k_) + kSpareRoom)),
        tasks_(std::min(tasks, split_.outer * split_.inner)) {}

  void run(const Frame& frame) const override {
    frame.team.for_each(tasks_, [&](int64_t task, int member) {
      auto* const ranks = reinterpret_cast<uint64_t*>(frame.scratch(member));
      const Interval share = piece_of(split_.outer * split_.inner, task, tasks_);
      for (int64_t fiber = share.begin; fiber < share.end && !frame.stop.is_set(); ++fiber) {
        const int64_t outer = fiber / split_.inner;
        const int64_t inner = fiber % split_.inner;
        const float* row =
            frame.address<float>(call_.inputs[0]) + (outer * split_.size * split_.inner) + inner;
        if (split_.inner > 1) row = line_up(row, reinterpret_cast<float*>(ranks + capacity_));
        select(row, ranks);
        for (int64_t place = 0; place < k_; ++place) {
          store(frame, (((outer * k_) + place) * split_.inner) + inner, row,
                index_of(ranks[place]));
        }
      }
    });
  }

  int64_t scratch_bytes() const override {
    return (capacity_ * 8) + (split_.inner > 1 ? split_.size * 4 : 0);
  }
  int64_t parallelism() const override { return tasks_; }

 private:
  static constexpr int64_t kSpareRoom = 16;

  /// A number that is larger for a better score, and of equal ones for the first.
  uint64_t rank_of(float score, int64_t index) const {
    // Adding 0 makes -0 equal to it.
    const auto bits = std::bit_cast<uint32_t>(score + 0.F);
    const uint32_t order =
        std::isnan(score) ? UINT32_MAX : bits ^ (bits >> 31 != 0 ? UINT32_MAX : 1U << 31);
    return (uint64_t{smallest_ ? ~order : order} << 32) | static_cast<uint32_t>(~index);
  }
  static int64_t index_of(uint64_t rank) { return static_cast<uint32_t>(~rank); }

  const float* line_up(const float* fiber, float* to) const {
    for (int64_t index = 0; index < split_.size; ++index) to[index] = fiber[index * split_.inner];
    return to;
  }

  /// Leaves the k best in order.
  void select(const float* row, uint64_t* ranks) const {
    const float* const end = row + split_.size;
    int64_t count = 0;
    float bound = NAN;
    for (const float* next = row; (next = skip_(next, end, bound)) != end; ++next) {
      if (count == capacity_) {
        std::nth_element(ranks, ranks + k_ - 1, ranks + count, std::greater());
        bound = row[index_of(ranks[k_ - 1])];
        count = k_;
      }
      ranks[count++] = rank_of(*next, next - row);
    }
    std::nth_element(ranks, ranks + k_ - 1, ranks + count, std::greater());
    std::sort(ranks, ranks + k_, std::greater());
  }

  void store(const Frame& frame, int64_t place, const float* row, int64_t index) const {
    frame.address<float>(call_.outputs[0])[place] = row[index];
    if (call_.outputs[1].dtype == DType::i64) {
      frame.address<int64_t>(call_.outputs[1])[place] = index;
    } else {
      frame.address<int32_t>(call_.outputs[1])[place] = static_cast<int32_t>(index);
    }
  }

  Call call_;
  bool smallest_;
  DetectionOutput::Scan skip_;
  AxisSplit split_;
  int64_t k_;
  int64_t capacity_;
  int64_t tasks_;
};

/// It runs on the caller alone, as suppression may throw.
class DetectionTask final : public Task {
 public:
  DetectionTask(const SelectionRoutines& routines, Call call)
      : skip_(routines.skip_at_most), call_(std::move(call)) {}

  void run(const Frame& frame) const override {
    const auto tensor = [&](const Descriptor& place) {
      return Tensor::borrow(place.dtype, place.shape, frame.address(place));
    };
    const std::array inputs = {tensor(call_.inputs[0]), tensor(call_.inputs[1]),
                               tensor(call_.inputs[2])};
    const std::span rows(frame.address<float>(call_.outputs[0]),
                         element_count(call_.outputs[0].shape));
    blame_inputs(*call_.node,
                 [&] { call_.node->as<DetectionOutput>()->detect(inputs, skip_, rows); });
  }

 private:
  DetectionOutput::Scan skip_;
  Call call_;
};

template <class Kind>
class SelectionKernel final : public Kernel {
 public:
  SelectionKernel(std::string_view family, Target target, const SelectionRoutines& routines)
      : Kernel(kernel_name(family, target), {Layout::planar}),
        facts_(facts_of(target)),
        routines_(routines) {}

  std::optional<std::string> refusal(const Request& request) const override {
    if (request.node.as<Kind>() == nullptr) return kOtherOperator;
    if (scores_of(request.node).dtype != DType::f32) return "the scores are not float32";
    if (element_count(scores_of(request.node).shape) > INT32_MAX)
      return "there are too many scores";
    if (element_count(request.node.output()->shape) == 0) return "it keeps nothing";
    return {};
  }

  double cost(const Request& request) const override {
    constexpr int64_t kResultCycles = 100;
    const int64_t vectors = ceil_div(element_count(scores_of(request.node).shape), facts_.lanes);
    return (4 * facts_.cycles * static_cast<double>(vectors)) +
           static_cast<double>(kResultCycles * element_count(request.node.output()->shape));
  }

  Access reads(const Request& /*request*/, int input) const override {
    return kIsTopK && input == 1 ? Access::none : Access::dense;
  }
  Access writes(const Request& /*request*/) const override { return Access::dense; }

  std::unique_ptr<Task> prepare(const Call& call, Context& context) const override {
    if (!kIsTopK) return std::make_unique<DetectionTask>(routines_, call);
    return std::make_unique<TopKTask>(routines_, call,
                                      task_count(cost({*call.node}), context.threads()));
  }

 private:
  static constexpr bool kIsTopK = std::is_same_v<Kind, TopK>;

  static const Value& scores_of(const Node& node) { return *node.inputs[kIsTopK ? 0 : 1]; }

  TargetFacts facts_;
  SelectionRoutines routines_;
};

}  // namespace

void add_selection_kernels(KernelList& kernels, const TargetSet& targets) {
  targets.for_each_simd([&]<Target kTarget>() {
    const SelectionRoutines routines = selection_routines<kTarget>();
    kernels.push_back(std::make_unique<SelectionKernel<TopK>>("top_k", kTarget, routines));
    kernels.push_back(
        std::make_unique<SelectionKernel<DetectionOutput>>("detection_output", kTarget, routines));
  });
}

}  // namespace dwell::cpu
