#include "cpu/executable.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>

#include "base/alignment.h"
#include "cpu/chain/chain.h"
#include "cpu/chain/fusion.h"
#include "cpu/subnormals.h"

namespace dwell::cpu {
namespace {

using Clock = std::chrono::steady_clock;

std::byte* bytes_of(const Tensor& tensor) {
  return static_cast<std::byte*>(const_cast<void*>(tensor.data()));
}

class TaskList final : public Executable {
 public:
  TaskList(const Plan& plan, Context& context, BlockPool& workspaces)
      : plan_(plan), workspaces_(workspaces) {
    context.set_threads(plan.threads);
    int64_t shared_scratch = 0;
    for (const Step& step : plan.steps) {
      const int64_t packed_before = context.bytes_handed_out();
      const Call& first = step.calls[0];
      const auto& task = tasks_.emplace_back(
          step.calls.size() > 1
              ? make_chain(links_of(step, plan), context)
              : static_cast<const Kernel*>(first.kernel)->prepare(first, context));
      // A chain changes the mode for each link that needs it.
      subnormals_.push_back(step.calls.size() > 1 ? Subnormals::flushed
                                                  : subnormals_in(*first.node));
      weight_bytes_.push_back(context.bytes_handed_out() - packed_before);
      scratch_pitch_ = std::max(scratch_pitch_, round_up(task->scratch_bytes(), kCacheLine));
      shared_scratch = std::max(shared_scratch, task->shared_scratch_bytes());
      parallelism_ = std::max(parallelism_, std::min<int64_t>(task->parallelism(), kMaxThreads));
    }
    arena_offset_ = round_up(std::ssize(plan.buffers) * int64_t{sizeof(std::byte*)}, kCacheLine);
    shared_offset_ = arena_offset_ + round_up(plan.arena_bytes, kCacheLine);
    scratch_offset_ = shared_offset_ + round_up(shared_scratch, kCacheLine);
  }

  void run(const Job& job, RunContext& context) const override {
    const FloatMode mode(Subnormals::flushed);
    std::ranges::fill(job.seconds, 0);
    if (job.part.is_side_by_side) return run_side_by_side(job, context);
    const int members = std::min(parallelism(), context.team.size());
    context.team.wake(members);
    const auto workspace = workspaces_.borrow(workspace_bytes(members));
    for (int64_t round = 0; round < job.part.rounds; ++round) {
      run_round(job, round, static_cast<std::byte*>(workspace.data()), context.team, context.stop,
                0);
    }
    context.stop.check();
  }

  int parallelism() const override { return static_cast<int>(parallelism_); }
  int64_t weight_bytes(size_t step) const override { return weight_bytes_[step]; }

 private:
  int64_t workspace_bytes(int members) const {
    return scratch_offset_ + (members * scratch_pitch_);
  }

  void run_side_by_side(const Job& job, RunContext& context) const {
    const int64_t members = std::min<int64_t>(job.part.rounds, context.team.size());
    const auto workspace = workspaces_.borrow(members * workspace_bytes(1));
    std::atomic<bool> has_failed = false;
    std::exception_ptr failure;
    context.team.for_each(job.part.rounds, [&](int64_t round, int member) {
      try {
        Team alone;
        auto* const memory =
            static_cast<std::byte*>(workspace.data()) + (member * workspace_bytes(1));
        if (!has_failed) run_round(job, round, memory, alone, context.stop, member);
      } catch (...) {
        if (!has_failed.exchange(true)) failure = std::current_exception();
      }
    });
    if (failure) std::rethrow_exception(failure);
    context.stop.check();
  }

  std::byte* address_of(const Buffer& buffer, const Job& job, int64_t round,
                        std::byte* memory) const {
    const auto part_of = [&](const Tensor& tensor) {
      const BatchPart& part = job.part;
      if (part.images == 0) return bytes_of(tensor);
      return bytes_of(tensor) +
             (buffer.bytes / part.images * (part.first_image + (round * part.images)));
    };
    switch (buffer.home) {
      case Buffer::Home::arena: return memory + arena_offset_ + buffer.place;
      case Buffer::Home::input: return part_of(job.inputs[buffer.place]);
      case Buffer::Home::output: return part_of(job.outputs[buffer.place]);
      case Buffer::Home::constant: return bytes_of(*buffer.constant);
      case Buffer::Home::fused: break;
    }
    return nullptr;
  }

  /// `leader` is this thread's place in the run's own team. Only the caller keeps times.
  void run_round(const Job& job, int64_t round, std::byte* memory, Team& team, StopSignal& stop,
                 int leader) const {
    const std::span buffers(reinterpret_cast<std::byte**>(memory), plan_.buffers.size());
    std::ranges::transform(plan_.buffers, buffers.begin(), [&](const Buffer& buffer) {
      return address_of(buffer, job, round, memory);
    });
    const Frame frame{buffers,       team, stop, memory + shared_offset_, memory + scratch_offset_,
                      scratch_pitch_};
    const bool is_timed = leader == 0 && !job.seconds.empty();
    for (size_t step = 0; step < tasks_.size() && !stop.is_set(); ++step) {
      const auto start = is_timed ? Clock::now() : Clock::time_point();
      run_step(step, frame);
      if (is_timed)
        job.seconds[step] += std::chrono::duration<double>(Clock::now() - start).count();
    }
  }

  void run_step(size_t step, const Frame& frame) const {
    if (subnormals_[step] == Subnormals::flushed) return tasks_[step]->run(frame);
    const FloatMode mode(Subnormals::kept);
    tasks_[step]->run(frame);
  }

  const Plan& plan_;
  BlockPool& workspaces_;
  std::vector<std::unique_ptr<Task>> tasks_;
  std::vector<Subnormals> subnormals_;
  std::vector<int64_t> weight_bytes_;
  int64_t parallelism_ = 1;
  // A workspace holds the buffers' addresses, the arena, the shared scratch and each member's.
  int64_t arena_offset_ = 0;
  int64_t shared_offset_ = 0;
  int64_t scratch_offset_ = 0;
  int64_t scratch_pitch_ = 0;
};

}  // namespace

std::unique_ptr<Executable> make_executable(const Plan& plan, Context& context,
                                            BlockPool& workspaces) {
  return std::make_unique<TaskList>(plan, context, workspaces);
}

}  // namespace dwell::cpu
