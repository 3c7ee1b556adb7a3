// A run copies the inputs in, replays the recorded launches and copies the outputs back. In a batch
// of several rounds, each round's inputs arrive while the one before it runs. A step on the host
// splits the recording.
#include "gpu/executable.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <utility>

#include "gpu/bindings.h"
#include "gpu/fitting.h"
#include "gpu/host_step.h"
#include "gpu/kernels/kernel.h"

namespace dwell::gpu {
namespace {

/// A step is timed over several launches, as waiting for the device takes longer than many a
/// kernel.
constexpr int kTimedRepeats = 16;
/// One core copies less before workers have woken.
constexpr int64_t kBytesWorthATeam = 2 << 20;

class LaunchList final : public Executable {
 public:
  LaunchList(const Plan& plan, Session& session, Device& host)
      : plan_(plan), session_(session), driver_(session.driver()), host_(host) {
    std::vector<std::string> texts;
    std::vector<const Table*> tables;
    for (std::vector<Dispatch>& lowered : lower_to_fit(plan, driver_, session.programs())) {
      first_routines_.push_back(texts.size());
      first_tables_.push_back(tables.size());
      const Call& first = plan.steps[steps_.size()].calls[0];
      if (entry_of(first).role == Role::host) {
        host_steps_.try_emplace(steps_.size(), *first.node, host);
      }
      for (const Dispatch& dispatch : steps_.emplace_back(std::move(lowered))) {
        texts.push_back(dispatch.text);
        if (!dispatch.fault.empty()) faults_.try_emplace(steps_.size() - 1, dispatch.fault);
        scratch_bytes_ = std::max(scratch_bytes_, dispatch.scratch_bytes);
        for (const Pointer& pointer : dispatch.pointers) {
          if (pointer.table.make) tables.push_back(&pointer.table);
        }
      }
    }
    first_tables_.push_back(tables.size());
    routines_ = session.programs().build(texts);
    tables_ = session.upload(tables);
    for (const Buffer& buffer : plan.buffers) {
      input_count_ += buffer.home == Buffer::Home::input ? 1 : 0;
      output_count_ += buffer.home == Buffer::Home::output ? 1 : 0;
      constants_.push_back(buffer.constant ? session.upload(buffer.constant->data(), buffer.bytes)
                                           : nullptr);
    }
  }

  void run(const Job& job, RunContext& context) const override {
    refuse_if_forked();
    const Slots::Lease slot = session_.slots().borrow(context.stop);
    context.stop.check();
    const auto is_unmade = [](const Tensor& output) {
      return output.is_on_cuda() && output.data() == nullptr;
    };
    const bool makes_outputs = std::ranges::all_of(job.outputs, is_unmade);
    for (Tensor& output : job.outputs) {
      if (is_unmade(output)) output = session_.results().make(output);
    }
    const auto arena = slot->workspaces.borrow(plan_.arena_bytes + scratch_bytes_);
    const Bindings bindings(job, slot->workspaces);
    if (bindings.copied_bytes() >= kBytesWorthATeam) host_.lease(context.team);
    Lane& lane = lane_for(*slot, job.part.rounds);
    Running running{.channel = slot->main, .context = context, .lane = lane};
    try {
      queue_rounds(job, bindings, {arena.data()}, *slot, running);
      session_.results().reuse_dropped();
      if (makes_outputs) expect_next_outputs(job.outputs, running);
      if (job.part.rounds > 1) slot->feed.finish(context.team);
      finish(running);
    } catch (...) {
      // Queued work still uses the caller's tensors and the slot's memory.
      slot->feed.abandon();
      slot->main.abandon();
      // It may have marked a fault.
      lane.fault_marks.reset();
      throw;
    }
  }

  int64_t weight_bytes(size_t step) const override {
    int64_t bytes = 0;
    for (size_t table = first_tables_[step]; table < first_tables_[step + 1]; ++table) {
      bytes += tables_[table].bytes;
    }
    return bytes;
  }

 private:
  /// Launches, or else a step on the host.
  struct Stretch {
    Recording launches;
    size_t host_step = 0;
  };

  /// What the plan keeps for one slot.
  struct Lane {
    /// Each round has addresses of its own, and so recordings of its own.
    std::vector<std::vector<Stretch>> rounds;
    /// A byte for each step, if any can fault.
    Memory fault_marks;
    /// The host's copy of them.
    std::string marks_read;
  };

  struct Running {
    Channel& channel;
    RunContext& context;
    Lane& lane;
    /// The current round's memory: each input, each output, the arena and the fault marks.
    std::vector<Address> bases;
    /// Those of a step on the host. They outlast the copies that a failure leaves queued.
    std::vector<Tensor> host_tensors;
  };

  int arena_base() const { return input_count_ + output_count_; }
  int fault_base() const { return arena_base() + 1; }

  static int64_t bytes_of(const Tensor& tensor) { return static_cast<int64_t>(tensor.byte_size()); }

  Lane& lane_for(const Slot& slot, int64_t rounds) const {
    Lane& lane = lanes_[slot.index];
    while (std::ssize(lane.rounds) < rounds) lane.rounds.push_back(record(0, steps_.size(), 1));
    if (!faults_.empty() && !lane.fault_marks) {
      lane.marks_read.assign(steps_.size(), '\0');
      lane.fault_marks = session_.upload(lane.marks_read.data(), std::ssize(steps_));
    }
    return lane;
  }

  void queue_rounds(const Job& job, const Bindings& bindings, Address arena, Slot& slot,
                    Running& running) const {
    RunContext& context = running.context;
    const bool overlaps = job.part.rounds > 1;
    Channel& incoming = overlaps ? slot.feed : slot.main;
    if (context.cuda_stream != nullptr) incoming.queue().follow_stream(context.cuda_stream);
    std::ranges::fill(job.seconds, 0);
    running.bases.reserve(fault_base() + 1);
    for (int64_t round = 0; round < job.part.rounds; ++round) {
      bindings.send_inputs(round, incoming, running.context.team);
      if (round > 0) {
        context.stop.check();
        // Not before the inputs are on their way, as large outputs make this thread wait.
        bindings.fetch_outputs(round - 1, slot.main, running.context.team);
      }
      if (overlaps) slot.main.follow(slot.feed);
      running.bases.assign(bindings.of(round).begin(), bindings.of(round).end());
      running.bases.insert(running.bases.end(), {arena, {running.lane.fault_marks.get()}});
      for (size_t step = 0; step < job.seconds.size(); ++step)
        job.seconds[step] += time(step, running);
      if (!job.seconds.empty()) continue;
      for (const Stretch& stretch : running.lane.rounds[round]) replay(stretch, running);
    }
    bindings.fetch_outputs(job.part.rounds - 1, slot.main, running.context.team);
  }

  void replay(const Stretch& stretch, Running& running) const {
    if (!stretch.launches.replay) return run_on_host(stretch.host_step, running);
    stretch.launches.replay(running.channel.queue(), running.bases);
  }

  /// Each run has outputs at new addresses. Telling a kernel takes a microsecond, which is free
  /// while the device works.
  void expect_next_outputs(std::span<const Tensor> outputs, const Running& running) const {
    std::vector<Address> bases = running.bases;
    session_.results().predict(outputs, std::span(bases).subspan(input_count_));
    for (const Stretch& stretch : running.lane.rounds[0]) {
      if (stretch.launches.expect) stretch.launches.expect(bases);
    }
  }

  /// Waits for the run's work so far, and throws for the first step that has marked a fault.
  void finish(Running& running) const {
    std::string& marks = running.lane.marks_read;
    running.channel.read(marks.data(), running.bases[fault_base()], std::ssize(marks),
                         running.context.team);
    running.channel.finish(running.context.team);
    const size_t step = marks.find_first_not_of('\0');
    if (step == std::string::npos) return;
    fail<InputError>(plan_.steps[step].calls[0].node->label(), ": ", faults_.at(step));
  }

  Place place_of(const Pointer& pointer, size_t step) const {
    const auto within = [](int64_t base, int64_t offset) {
      return Place{{.offset = offset}, static_cast<int>(base)};
    };
    if (pointer.buffer == Pointer::kScratch) {
      return within(arena_base(), plan_.arena_bytes + pointer.offset);
    }
    if (pointer.buffer == Pointer::kFault) return within(fault_base(), static_cast<int64_t>(step));
    const Buffer& buffer = plan_.buffers[pointer.buffer];
    switch (buffer.home) {
      case Buffer::Home::input: return within(buffer.place, pointer.offset);
      case Buffer::Home::output: return within(input_count_ + buffer.place, pointer.offset);
      case Buffer::Home::constant: return {{constants_[pointer.buffer].get(), pointer.offset}};
      default: return within(arena_base(), buffer.place + pointer.offset);
    }
  }

  void add_launches(size_t step, std::vector<Launch>& launches) const {
    size_t table = first_tables_[step];
    for (size_t routine = first_routines_[step]; const Dispatch& dispatch : steps_[step]) {
      Launch& launch = launches.emplace_back(Launch{.function = routines_[routine++].get(),
                                                    .groups = dispatch.groups,
                                                    .threads = dispatch.threads,
                                                    .local_bytes = dispatch.local_bytes,
                                                    .sizes = dispatch.sizes});
      for (const Pointer& pointer : dispatch.pointers) {
        launch.addresses.push_back(pointer.table.make ? Place{{tables_[table++].memory.get()}}
                                                      : place_of(pointer, step));
      }
    }
  }

  void run_on_host(size_t step, Running& running) const {
    const Call& call = plan_.steps[step].calls[0];
    const auto address_of = [&](const Descriptor& tensor) {
      return place_of(pointer_to(tensor), step).among(running.bases);
    };
    std::vector<Tensor>& tensors = running.host_tensors;
    for (const Descriptor& tensor : call.inputs) {
      if (tensor.buffer < 0) continue;
      Tensor& input = tensors.emplace_back(tensor.dtype, tensor.shape);
      running.channel.read(input.data(), address_of(tensor), bytes_of(input), running.context.team);
    }
    // What follows a fault is no basis for another error.
    finish(running);
    tensors = host_steps_.at(step).run(tensors, running.context);
    for (size_t index = 0; const Tensor& result : tensors) {
      running.channel.write(address_of(call.outputs[index++]), result.data(), bytes_of(result),
                            running.context.team);
    }
    running.channel.finish(running.context.team);
    tensors.clear();
  }

  std::vector<Stretch> record(size_t first, size_t end, int repeats) const {
    std::vector<Stretch> stretches;
    std::vector<Launch> launches;
    const auto flush = [&] {
      if (!launches.empty()) stretches.push_back({driver_.record(std::exchange(launches, {}))});
    };
    for (size_t step = first; step < end; ++step) {
      for (int repeat = 0; repeat < repeats; ++repeat) add_launches(step, launches);
      if (!steps_[step].empty()) continue;
      flush();
      stretches.push_back({.host_step = step});
    }
    flush();
    return stretches;
  }

  double time(size_t step, Running& running) const {
    const int repeats = driver_.facts().is_cpu || steps_[step].empty() ? 1 : kTimedRepeats;
    const Stretch stretch = record(step, step + 1, repeats)[0];
    // A driver may take two runs to make its recording.
    for (int run = 0; repeats > 1 && run < 2; ++run) replay(stretch, running);
    running.channel.finish(running.context.team);
    const auto start = std::chrono::steady_clock::now();
    replay(stretch, running);
    running.channel.finish(running.context.team);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() /
           repeats;
  }

  const Plan& plan_;
  Session& session_;
  Driver& driver_;
  const Device& host_;
  std::vector<std::vector<Dispatch>> steps_;
  /// One for each dispatch, with the index of each step's first.
  std::vector<Routine> routines_;
  std::vector<size_t> first_routines_;
  /// In the order of the steps' pointers, with the index of each step's first.
  std::vector<Session::Uploaded> tables_;
  std::vector<size_t> first_tables_;
  /// By buffer.
  std::vector<Memory> constants_;
  /// These two are by step.
  std::map<size_t, HostStep> host_steps_;
  std::map<size_t, std::string> faults_;
  int64_t scratch_bytes_ = 0;
  int input_count_ = 0;
  int output_count_ = 0;
  mutable std::array<Lane, kMostSlots> lanes_;
};

}  // namespace

std::unique_ptr<Executable> make_executable(const Plan& plan, Session& session, Device& host) {
  refuse_if_forked();
  return std::make_unique<LaunchList>(plan, session, host);
}

}  // namespace dwell::gpu
