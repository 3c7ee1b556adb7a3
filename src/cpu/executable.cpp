#include "cpu/executable.h"

#include <algorithm>
#include <chrono>

#include "base/alignment.h"
#include "cpu/chain/chain.h"
#include "cpu/chain/fusion.h"
#include "cpu/subnormals.h"

namespace dwell::cpu {
namespace {

std::byte* bytes_of(const Tensor& tensor) {
  return static_cast<std::byte*>(const_cast<void*>(tensor.data()));
}

class TaskList final : public Executable {
 public:
  TaskList(const Plan& plan, Context& context, BlockPool& workspaces,
           Oversubscription oversubscription)
      : plan_(plan), workspaces_(workspaces), oversubscription_(oversubscription) {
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
      threads_ = std::max(threads_, std::min<int64_t>(task->parallelism(), context.threads()));
    }
    arena_offset_ = round_up(std::ssize(plan.buffers) * int64_t{sizeof(std::byte*)}, kCacheLine);
    shared_offset_ = arena_offset_ + round_up(plan.arena_bytes, kCacheLine);
    scratch_offset_ = shared_offset_ + round_up(shared_scratch, kCacheLine);
  }

  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
           std::span<double> seconds) const override {
    Team team(static_cast<int>(threads_), oversubscription_);
    const auto workspace = workspaces_.borrow(scratch_offset_ + (threads_ * scratch_pitch_));
    auto* const memory = static_cast<std::byte*>(workspace.data());
    const std::span buffers(reinterpret_cast<std::byte**>(memory), plan_.buffers.size());
    const Frame frame{buffers, team, memory + shared_offset_, memory + scratch_offset_,
                      scratch_pitch_};
    const FloatMode mode(Subnormals::flushed);
    std::ranges::fill(seconds, 0);
    for (int64_t round = 0; round < plan_.rounds; ++round) {
      const auto part_of = [&](const Tensor& tensor) {
        return bytes_of(tensor) + (round == 0 ? 0 : tensor.byte_size() / plan_.rounds * round);
      };
      std::ranges::transform(plan_.buffers, buffers.begin(),
                             [&](const Buffer& buffer) -> std::byte* {
                               switch (buffer.home) {
                                 case Buffer::Home::arena:
                                   return memory + arena_offset_ + buffer.place;
                                 case Buffer::Home::input: return part_of(inputs[buffer.place]);
                                 case Buffer::Home::output: return part_of(outputs[buffer.place]);
                                 case Buffer::Home::constant: return bytes_of(*buffer.constant);
                                 case Buffer::Home::fused: break;
                               }
                               return nullptr;
                             });
      run_steps(frame, seconds);
    }
  }

  int64_t weight_bytes(size_t step) const override { return weight_bytes_[step]; }

 private:
  void run_step(size_t step, const Frame& frame) const {
    if (subnormals_[step] == Subnormals::flushed) return tasks_[step]->run(frame);
    const FloatMode mode(Subnormals::kept);
    tasks_[step]->run(frame);
  }

  void run_steps(const Frame& frame, std::span<double> seconds) const {
    if (seconds.empty()) {
      for (size_t step = 0; step < tasks_.size(); ++step) run_step(step, frame);
      return;
    }
    for (size_t step = 0; step < tasks_.size(); ++step) {
      const auto start = std::chrono::steady_clock::now();
      run_step(step, frame);
      seconds[step] +=
          std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
  }

  const Plan& plan_;
  BlockPool& workspaces_;
  Oversubscription oversubscription_;
  std::vector<std::unique_ptr<Task>> tasks_;
  std::vector<Subnormals> subnormals_;
  std::vector<int64_t> weight_bytes_;
  /// No more than some step can use, so that a small model wakes nobody.
  int64_t threads_ = 1;
  // A workspace holds the buffers' addresses, the arena, the shared scratch and each member's.
  int64_t arena_offset_ = 0;
  int64_t shared_offset_ = 0;
  int64_t scratch_offset_ = 0;
  int64_t scratch_pitch_ = 0;
};

}  // namespace

std::unique_ptr<Executable> make_executable(const Plan& plan, Context& context,
                                            BlockPool& workspaces,
                                            Oversubscription oversubscription) {
  return std::make_unique<TaskList>(plan, context, workspaces, oversubscription);
}

}  // namespace dwell::cpu
