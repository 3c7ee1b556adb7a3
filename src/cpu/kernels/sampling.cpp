#include "cpu/kernels/sampling.h"

#include <algorithm>
#include <array>
#include <utility>

#include "cpu/kernels/image.h"
#include "cpu/kernels/loops.h"
#include "ops/nn/resample.h"

namespace dwell::cpu {
namespace {

/// `Taps` finds the rows and columns of each output pixel's `Bin`, and blends them.
template <class Taps>
class SamplingTask final : public Task {
 public:
  SamplingTask(BinRoutine routine, Call call, int64_t tasks)
      : routine_(routine),
        call_(std::move(call)),
        taps_(call_),
        size_(call_.outputs[0].shape),
        tasks_(std::min(tasks, size_.images * size_.rows)) {}

  void run(const Frame& frame) const override {
    const Extents& from = call_.inputs[0].pitches;
    const Extents& to = call_.outputs[0].pitches;
    const int64_t image_bytes = from[0] * static_cast<int64_t>(size_of(call_.inputs[0].dtype));
    frame.team.for_each(tasks_, [&](int64_t task, int /*member*/) {
      const Interval share = piece_of(size_.images * size_.rows, task, tasks_);
      Bin bin{.row_pitch = from[2],
              .pixel_pitch = from[3],
              .channels = size_.channels,
              .reproducible = call_.node->reproducible};
      for (int64_t row = share.begin; row < share.end && !frame.stop.is_set(); ++row) {
        const int64_t image = row / size_.rows;
        const int64_t y = row % size_.rows;
        bin.image = frame.address<std::byte>(call_.inputs[0]) + (image * image_bytes);
        float* const first = frame.address<float>(call_.outputs[0]) + (image * to[0]) + (y * to[2]);
        for (int64_t x = 0; x < size_.columns; ++x) {
          bin.output = first + (x * to[3]);
          taps_.blend(frame, image, y, x, bin, routine_);
        }
      }
    });
  }

  int64_t parallelism() const override { return tasks_; }

 private:
  BinRoutine routine_;
  Call call_;
  Taps taps_;
  ImageSize size_;
  int64_t tasks_;
};

class GridTaps {
 public:
  static constexpr const char* kName = "grid_sample";

  explicit GridTaps(const Call& call) : call_(call), op_(*call.node->as<GridSample>()) {}

  static std::optional<std::string> refusal(const Node& node) {
    if (node.as<GridSample>() == nullptr) return kOtherOperator;
    return {};
  }

  void blend(const Frame& frame, int64_t image, int64_t y, int64_t x, Bin bin,
             BinRoutine routine) const {
    const Extents& pitches = call_.inputs[1].pitches;
    const float* point = frame.address<float>(call_.inputs[1]) + (image * pitches[0]) +
                         (y * pitches[1]) + (x * pitches[2]);
    std::array<SampleTap, GridSample::kMostTaps> rows;
    std::array<SampleTap, GridSample::kMostTaps> columns;
    bin.rows = rows.data();
    bin.rows_end = op_.write_taps(point[pitches[3]], call_.inputs[0].shape[2], rows.data());
    bin.columns = columns.data();
    bin.columns_end = op_.write_taps(point[0], call_.inputs[0].shape[3], columns.data());
    routine(bin);
  }

 private:
  const Call& call_;
  const GridSample& op_;
};

class ResampleTaps {
 public:
  static constexpr const char* kName = "resample";

  explicit ResampleTaps(const Call& call)
      : rows_(call.node->as<Resample>()->filters(*call.node, 2)),
        columns_(call.node->as<Resample>()->filters(*call.node, 3)) {}

  static std::optional<std::string> refusal(const Node& node) {
    const auto* op = node.as<Resample>();
    if (op == nullptr) return kOtherOperator;
    if (op->antialias && node.inputs[0]->dtype == DType::u8) {
      return "a wide filter over a photo is faster along one axis at a time";
    }
    return op->why_not_on_pixels(node);
  }

  void blend(const Frame& /*frame*/, int64_t /*image*/, int64_t y, int64_t x, Bin bin,
             BinRoutine routine) const {
    bin.rows = rows_[y].data();
    bin.rows_end = bin.rows + rows_[y].size();
    bin.columns = columns_[x].data();
    bin.columns_end = bin.columns + columns_[x].size();
    routine(bin);
  }

 private:
  std::vector<std::vector<SampleTap>> rows_;
  std::vector<std::vector<SampleTap>> columns_;
};

template <class Taps>
class SamplingKernel final : public Kernel {
 public:
  SamplingKernel(Target target, BinRoutines routines)
      : Kernel(kernel_name(Taps::kName, target), {Layout::channels_last}),
        target_(target),
        routines_(routines) {}

  std::optional<std::string> refusal(const Request& request) const override {
    return Taps::refusal(request.node);
  }

  double cost(const Request& request) const override {
    constexpr double kUsualTaps = 6;
    constexpr double kPixelCycles = 30;
    const ImageSize size(request.node.output()->shape);
    return (kUsualTaps * sweep_cycles(size, Layout::channels_last, target_)) +
           (kPixelCycles * static_cast<double>(size.pixels()));
  }

  Access reads(const Request& request, int input) const override {
    if (input == 0) return Access::pitched;
    return request.node.as<GridSample>() != nullptr ? Access::strided : Access::none;
  }

  std::unique_ptr<Task> prepare(const Call& call, Context& context) const override {
    const BinRoutine routine = call.inputs[0].dtype == DType::u8 ? routines_.u8 : routines_.f32;
    return std::make_unique<SamplingTask<Taps>>(routine, call,
                                                task_count(cost({*call.node}), context.threads()));
  }

 private:
  Target target_;
  BinRoutines routines_;
};

}  // namespace

void add_sampling_kernels(KernelList& kernels, const TargetSet& targets) {
  targets.for_each_simd([&]<Target kTarget>() {
    kernels.push_back(std::make_unique<SamplingKernel<GridTaps>>(kTarget, bin_routines<kTarget>()));
    kernels.push_back(
        std::make_unique<SamplingKernel<ResampleTaps>>(kTarget, bin_routines<kTarget>()));
  });
}

}  // namespace dwell::cpu
