#include "cpu/kernels/fibers.h"

#include <algorithm>

#include "base/alignment.h"

namespace dwell::cpu {
namespace {

constexpr size_t kInput = 0;
constexpr size_t kOutput = 1;
/// A bundle fits the first cache, unless its fibers are very long.
constexpr int64_t kBundleBytes = 16384;
constexpr int64_t kFewFibers = 4;

class FiberTask final : public Task {
 public:
  FiberTask(FiberWork work, const Call& call, const CopyRoutines& copy, int threads)
      : work_(std::move(work)), copy_(copy), input_(call.inputs[0]), output_(call.outputs[0]) {
    const bool reduces = output_.shape != input_.shape;
    Shape kept = input_.shape;
    std::fill(kept.begin() + work_.axes.begin, kept.begin() + work_.axes.end, 1);
    const Extents output_pitches = reduces ? Extents(dense_pitches(kept)) : output_.pitches;
    std::vector<AxisLoop> loops;
    std::vector<AxisLoop> within;
    for (int64_t axis = 0; axis < std::ssize(kept); ++axis) {
      const bool is_within = axis >= work_.axes.begin && axis < work_.axes.end;
      const int64_t output_pitch = is_within && reduces ? 0 : output_pitches[axis];
      (is_within ? within : loops)
          .push_back({input_.shape[axis],
                      {input_.pitches[axis] * bytes_of(input_), output_pitch * bytes_of(output_)}});
    }
    within = merged(within);
    fiber_ = take_innermost(within, 2);
    outer_ = merged(loops);
    fibers_ = take_innermost(outer_, 2);
    if (fibers_.size == 1) fibers_.pitches = elements();

    goes_along_ =
        work_.along && fiber_.pitches[kInput] == bytes_of(input_) &&
        (reduces || fiber_.pitches[kOutput] == bytes_of(output_)) &&
        (fiber_.size >= kLongFiber || (fibers_.size < kFewFibers && !call.node->reproducible));
    const int64_t fitting = kBundleBytes / std::max<int64_t>(fiber_.size * bytes_of(input_), 1);
    const int64_t step = goes_along_ ? 1 : kCacheLine / bytes_of(input_);
    bundle_size_ = std::min(fibers_.size, std::max(fitting / step * step, step));
    bundles_ = ceil_div(fibers_.size, bundle_size_);
    tasks_ = std::min(task_count(work_.cycles, threads), iterations(outer_) * bundles_);
  }

  void run(const Frame& frame) const override {
    frame.team.for_each(tasks_, [&](int64_t task, int member) {
      const Interval share = piece_of(iterations(outer_) * bundles_, task, tasks_);
      for (int64_t index = share.begin; index < share.end; ++index) {
        const int64_t first = index % bundles_ * bundle_size_;
        const auto fibers = [&](const Descriptor& tensor, size_t side) {
          return Fibers{frame.address(tensor) + offset_at(outer_, index / bundles_, side) +
                            (first * fibers_.pitches[side]),
                        fiber_.pitches[side], fibers_.pitches[side]};
        };
        const Bundle bundle{fibers(input_, kInput), fibers(output_, kOutput),
                            std::min(bundle_size_, fibers_.size - first), fiber_.size};
        goes_along_ ? work_.along(bundle) : run_across(bundle, frame.scratch(member));
      }
    });
  }

  int64_t scratch_bytes() const override {
    return goes_along_ || fibers_.pitches == elements() ? 0 : fiber_.size * scratch_step();
  }
  int64_t parallelism() const override { return tasks_; }

 private:
  static int64_t bytes_of(const Descriptor& tensor) {
    return static_cast<int64_t>(size_of(tensor.dtype));
  }
  Shape elements() const { return {bytes_of(input_), bytes_of(output_)}; }
  int64_t scratch_step() const { return bundle_size_ * bytes_of(input_); }

  /// Only an output like the input can need the scratch, so one space serves both.
  void run_across(const Bundle& bundle, std::byte* scratch) const {
    const Fibers spare{scratch, scratch_step(), bytes_of(input_)};
    Bundle adjacent = bundle;
    if (bundle.input.pitch != bytes_of(input_)) {
      adjacent.input = spare;
      move({bundle.length, bundle.input.step, spare.step},
           {bundle.count, bundle.input.pitch, spare.pitch}, bundle.input.data, scratch);
    }
    if (bundle.output.pitch == bytes_of(output_)) return work_.across(adjacent);
    adjacent.output = spare;
    work_.across(adjacent);
    move({bundle.count, spare.pitch, bundle.output.pitch},
         {bundle.length, spare.step, bundle.output.step}, scratch, bundle.output.data);
  }

  void move(CopyAxis rows, CopyAxis columns, const std::byte* from, std::byte* to) const {
    const int64_t element = bytes_of(input_);
    const bool transposes = rows.from == element && columns.to == element;
    (transposes ? copy_.transpose : copy_.items)({{}, rows, columns, element}, from, to);
  }

  FiberWork work_;
  CopyRoutines copy_;
  Descriptor input_;
  Descriptor output_;
  std::vector<AxisLoop> outer_;
  AxisLoop fibers_;
  AxisLoop fiber_;
  bool goes_along_;
  int64_t bundle_size_;
  int64_t bundles_;
  int64_t tasks_;
};

}  // namespace

std::unique_ptr<Task> make_fiber_task(FiberWork work, const Call& call, const CopyRoutines& copy,
                                      int threads) {
  return std::make_unique<FiberTask>(std::move(work), call, copy, threads);
}

Access fiber_access(const Value& input, int axis) {
  // Any pitches will do, but asking for the layout leads an image's producer to the faster one.
  return input.rank() == 4 && axis != 3 ? Access::pitched : Access::strided;
}

}  // namespace dwell::cpu
