// A run copies the inputs in, replays the recorded launches and copies the outputs back. Tensors
// that are already in CUDA memory are used where they lie. A step on the host splits the recording.
#include "gpu/executable.h"

#include <algorithm>
#include <chrono>
#include <list>
#include <mutex>
#include <utility>

#include "gpu/kernels/kernel.h"
#include "gpu/results.h"
#include "ops/interpret.h"

namespace dwell::gpu {
namespace {

constexpr size_t kKeptRecordings = 16;
/// A step is timed over several launches, as waiting for the device takes longer than many a
/// kernel.
constexpr int kTimedRepeats = 16;

using Action = std::function<void()>;

class LaunchList final : public Executable {
 public:
  LaunchList(const Plan& plan, Session& session)
      : plan_(plan),
        session_(session),
        driver_(session.driver()),
        inputs_(plan.graph.inputs().size()),
        outputs_(plan.graph.outputs().size()) {
    const Context context{driver_.facts(), plan};
    std::vector<std::string> texts;
    std::vector<const Table*> tables;
    for (const Step& step : plan.steps) {
      first_tables_.push_back(tables.size());
      for (const Dispatch& dispatch : steps_.emplace_back(lower(step, context))) {
        texts.push_back(dispatch.text);
        scratch_bytes_ = std::max(scratch_bytes_, dispatch.scratch_bytes);
        for (const Pointer& pointer : dispatch.pointers) {
          if (pointer.table.make) tables.push_back(&pointer.table);
        }
      }
    }
    first_tables_.push_back(tables.size());
    session.programs().build(texts);
    for (const auto& dispatches : steps_) {
      std::vector<void*>& functions = functions_.emplace_back();
      for (const Dispatch& each : dispatches)
        functions.push_back(session.programs().function(each.text));
    }
    tables_ = session.upload(tables);
    for (const Buffer& buffer : plan.buffers) {
      constants_.push_back(buffer.constant ? session.upload(buffer.constant->data(), buffer.bytes)
                                           : nullptr);
    }
  }

  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
           std::span<double> seconds) const override {
    refuse_if_forked();
    const std::scoped_lock lock(mutex_);
    if (!arena_) arena_ = session_.allocate(plan_.arena_bytes + scratch_bytes_);
    const bool stays = std::ranges::any_of(inputs, &Tensor::is_on_cuda);
    Ends ends;
    for (size_t index = 0; index < inputs.size(); ++index)
      ends.push_back(take(inputs[index], index));
    for (size_t index = 0; index < outputs.size(); ++index) {
      Tensor& output = outputs[index];
      if (stays) output = results_.make(output, session_);
      ends.push_back(stays ? output.data() : kept(outputs_[index], output));
    }

    for (size_t step = 0; step < seconds.size(); ++step) seconds[step] = time(step, ends);
    if (seconds.empty()) {
      for (const Action& action : recording_for(ends)) action();
    }
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (stays || outputs[index].size() == 0) continue;
      driver_.read(outputs[index].data(), {outputs_[index].get()}, bytes_of(outputs[index]));
    }
    results_.finish(driver_);
  }

  int64_t weight_bytes(size_t step) const override {
    int64_t bytes = 0;
    for (size_t table = first_tables_[step]; table < first_tables_[step + 1]; ++table) {
      bytes += tables_[table].bytes;
    }
    return bytes;
  }

 private:
  /// The memory of each input, and then of each output.
  using Ends = std::vector<void*>;

  static int64_t bytes_of(const Tensor& tensor) { return static_cast<int64_t>(tensor.byte_size()); }

  void* kept(Memory& memory, const Tensor& like) const {
    if (!memory) memory = session_.allocate(bytes_of(like));
    return memory.get();
  }

  void* take(const Tensor& input, size_t index) const {
    if (input.is_on_cuda() && reinterpret_cast<uintptr_t>(input.data()) % 16 == 0) {
      return const_cast<void*>(input.data());
    }
    void* const memory = kept(inputs_[index], input);
    if (input.size() > 0) driver_.write({memory}, input.data(), bytes_of(input));
    return memory;
  }

  Address address_of(const Pointer& pointer, const Ends& ends) const {
    if (pointer.buffer == Pointer::kScratch) return {arena_.get(), plan_.arena_bytes};
    const Buffer& buffer = plan_.buffers[pointer.buffer];
    switch (buffer.home) {
      case Buffer::Home::input: return {ends[buffer.place], pointer.offset};
      case Buffer::Home::output: return {ends[inputs_.size() + buffer.place], pointer.offset};
      case Buffer::Home::constant: return {constants_[pointer.buffer].get(), pointer.offset};
      default: return {arena_.get(), buffer.place + pointer.offset};
    }
  }

  void add_launches(size_t step, const Ends& ends, std::vector<Launch>& launches) const {
    size_t table = first_tables_[step];
    for (size_t index = 0; const Dispatch& dispatch : steps_[step]) {
      Launch& launch = launches.emplace_back(Launch{.function = functions_[step][index++],
                                                    .groups = dispatch.groups,
                                                    .threads = dispatch.threads,
                                                    .local_bytes = dispatch.local_bytes,
                                                    .sizes = dispatch.sizes});
      for (const Pointer& pointer : dispatch.pointers) {
        launch.addresses.push_back(pointer.table.make ? Address{tables_[table++].memory.get()}
                                                      : address_of(pointer, ends));
      }
    }
  }

  void run_on_host(const Call& call, const Ends& ends) const {
    std::vector<Tensor> inputs;
    for (const Descriptor& tensor : call.inputs) {
      Tensor& input = inputs.emplace_back();
      if (tensor.buffer < 0) continue;
      input = Tensor(tensor.dtype, tensor.shape);
      if (input.size() == 0) continue;
      driver_.read(input.data(), address_of(pointer_to(tensor), ends), bytes_of(input));
    }
    for (size_t index = 0; const Tensor& result : interpret(*call.node, inputs)) {
      const Address address = address_of(pointer_to(call.outputs[index++]), ends);
      if (result.size() > 0) driver_.write(address, result.data(), bytes_of(result));
    }
  }

  std::vector<Action> record(size_t first, size_t end, int repeats, const Ends& ends) const {
    std::vector<Action> actions;
    std::vector<Launch> launches;
    const auto flush = [&] {
      if (!launches.empty()) actions.push_back(driver_.record(std::exchange(launches, {})));
    };
    for (size_t step = first; step < end; ++step) {
      for (int repeat = 0; repeat < repeats; ++repeat) add_launches(step, ends, launches);
      if (!steps_[step].empty()) continue;
      flush();
      actions.emplace_back([this, step, ends] { run_on_host(plan_.steps[step].calls[0], ends); });
    }
    flush();
    return actions;
  }

  const std::vector<Action>& recording_for(const Ends& ends) const {
    const auto found = std::ranges::find(recordings_, ends, &Recording::first);
    if (found != recordings_.end()) {
      recordings_.splice(recordings_.begin(), recordings_, found);
    } else {
      recordings_.emplace_front(ends, record(0, steps_.size(), 1, ends));
      if (recordings_.size() > kKeptRecordings) recordings_.pop_back();
    }
    return recordings_.front().second;
  }

  double time(size_t step, const Ends& ends) const {
    const int repeats = driver_.facts().is_cpu || steps_[step].empty() ? 1 : kTimedRepeats;
    const Action action = record(step, step + 1, repeats, ends)[0];
    // A driver may take two runs to make its recording.
    for (int run = 0; repeats > 1 && run < 2; ++run) action();
    driver_.finish();
    const auto start = std::chrono::steady_clock::now();
    action();
    driver_.finish();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() /
           repeats;
  }

  const Plan& plan_;
  const Session& session_;
  Driver& driver_;
  std::vector<std::vector<Dispatch>> steps_;
  std::vector<std::vector<void*>> functions_;
  /// In the order of the steps' pointers, with the index of each step's first.
  std::vector<Session::Uploaded> tables_;
  std::vector<size_t> first_tables_;
  /// By buffer.
  std::vector<Memory> constants_;
  int64_t scratch_bytes_ = 0;

  // Runs take turns with what follows. Memory is allocated by the first that needs it.
  using Recording = std::pair<Ends, std::vector<Action>>;
  mutable std::mutex mutex_;
  mutable Memory arena_;
  mutable std::vector<Memory> inputs_;
  mutable std::vector<Memory> outputs_;
  mutable Results results_;
  /// The latest first.
  mutable std::list<Recording> recordings_;
};

}  // namespace

std::unique_ptr<Executable> make_executable(const Plan& plan, Session& session) {
  refuse_if_forked();
  return std::make_unique<LaunchList>(plan, session);
}

}  // namespace dwell::gpu
