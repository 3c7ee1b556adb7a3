#include "cpu/kernels/sampling.h"

#include <algorithm>
#include <utility>

#include "cpu/kernels/image.h"
#include "cpu/kernels/loops.h"
#include "ops/interpret.h"
#include "ops/rules.h"

namespace dwell::cpu {
namespace {

class RoiAlignTask final : public Task {
 public:
  RoiAlignTask(BinRoutine routine, Call call, int64_t tasks)
      : routine_(routine),
        call_(std::move(call)),
        op_(*call_.node->as<RoiAlign>()),
        regions_(call_.outputs[0].shape[0]),
        tasks_(std::min(tasks, regions_)) {}

  void run(const Frame& frame) const override {
    // A worker must not throw, so the caller meets every fault first.
    blame_inputs(*call_.node, [&] {
      for (int64_t index = 0; index < regions_; ++index) {
        const Roi roi = roi_at(frame, index);
        const auto taps = static_cast<double>(roi.rows.most_taps() * roi.columns.most_taps());
        MemoryLimit::check_work(op_.work(*call_.node) * kLoopStepCost * taps);
      }
    });
    frame.team.for_each(tasks_, [&](int64_t task, int member) {
      const Interval share = piece_of(regions_, task, tasks_);
      for (int64_t index = share.begin; index < share.end && !frame.stop.is_set(); ++index) {
        pool(frame, index, reinterpret_cast<SampleTap*>(frame.scratch(member)));
      }
    });
  }

  int64_t scratch_bytes() const override {
    return 2 * BinAxis::kMostTaps * int64_t{sizeof(SampleTap)};
  }
  int64_t parallelism() const override { return tasks_; }

 private:
  struct Roi {
    int64_t image;
    BinAxis rows;
    BinAxis columns;
  };

  Roi roi_at(const Frame& frame, int64_t index) const {
    const Extents& size = call_.inputs[0].shape;
    const float* ends = frame.address<float>(call_.inputs[1]) + (4 * index);
    const Descriptor& images = call_.inputs[2];
    const int64_t image = images.dtype == DType::i64 ? frame.address<int64_t>(images)[index]
                                                     : frame.address<int32_t>(images)[index];
    return {normalize_index(image, size[0]), BinAxis(op_, ends[1], ends[3], op_.rows, size[2]),
            BinAxis(op_, ends[0], ends[2], op_.columns, size[3])};
  }

  void pool(const Frame& frame, int64_t index, SampleTap* taps) const {
    const Extents& from = call_.inputs[0].pitches;
    const Extents& to = call_.outputs[0].pitches;
    const Roi roi = roi_at(frame, index);
    float* const output = frame.address<float>(call_.outputs[0]) + (index * to[0]);
    SampleTap* const column_taps = taps + BinAxis::kMostTaps;
    Bin bin{.image = frame.address<float>(call_.inputs[0]) + (roi.image * from[0]),
            .row_pitch = from[2],
            .pixel_pitch = from[3],
            .rows = taps,
            .columns = column_taps,
            .channels = call_.outputs[0].shape[1],
            .reproducible = call_.node->reproducible};
    for (int64_t row = 0; row < op_.rows; ++row) {
      bin.rows_end = roi.rows.write_taps(row, taps);
      for (int64_t column = 0; column < op_.columns; ++column) {
        bin.columns_end = roi.columns.write_taps(column, column_taps);
        bin.output = output + (row * to[2]) + (column * to[3]);
        routine_(bin);
      }
    }
  }

  BinRoutine routine_;
  Call call_;
  const RoiAlign& op_;
  int64_t regions_;
  int64_t tasks_;
};

class RoiAlignKernel final : public Kernel {
 public:
  RoiAlignKernel(Target target, BinRoutine routine)
      : Kernel(kernel_name("roi_align", target), {Layout::channels_last}),
        target_(target),
        routine_(routine) {}

  std::optional<std::string> refusal(const Request& request) const override {
    if (request.node.as<RoiAlign>() == nullptr) return kOtherOperator;
    const DType images = request.node.inputs[2]->dtype;
    if (images != DType::i32 && images != DType::i64) return "the images' numbers are not indices";
    return {};
  }

  double cost(const Request& request) const override {
    constexpr double kUsualTaps = 16;
    constexpr double kBinCycles = 60;
    const ImageSize size(request.node.output()->shape);
    return (kUsualTaps * sweep_cycles(size, Layout::channels_last, target_)) +
           (kBinCycles * static_cast<double>(size.pixels()));
  }

  Access reads(const Request& /*request*/, int input) const override {
    return input == 0 ? Access::pitched : Access::dense;
  }

  std::unique_ptr<Task> prepare(const Call& call, Context& context) const override {
    return std::make_unique<RoiAlignTask>(routine_, call,
                                          task_count(cost({*call.node}), context.threads()));
  }

 private:
  Target target_;
  BinRoutine routine_;
};

}  // namespace

void add_roi_align_kernels(KernelList& kernels, const TargetSet& targets) {
  targets.for_each_simd([&]<Target kTarget>() {
    kernels.push_back(std::make_unique<RoiAlignKernel>(kTarget, bin_routines<kTarget>().f32));
  });
}

}  // namespace dwell::cpu
