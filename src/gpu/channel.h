// A queue, and the staging of its copies. A card reads pinned memory several times as fast as one
// core fills it. So a team fills one pinned buffer while the device drains those before it.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "gpu/drivers/driver.h"
#include "plan/block_pool.h"
#include "platform/thread_pool.h"

namespace dwell::gpu {

/// For one thread at a time. Both ends of a copy must stay until `finish` or `abandon`.
class Channel {
 public:
  static constexpr int64_t kStageBytes = 4 << 20;
  static constexpr size_t kStages = 4;

  Channel(Driver& driver, BlockPool& pinned);

  Queue& queue() const { return *queue_; }

  void write(Address target, const void* source, int64_t bytes, Team& team);
  /// The bytes are there after `finish`.
  void read(void* target, Address source, int64_t bytes, Team& team);
  /// Later work waits for what the other has queued so far.
  void follow(Channel& other);
  void finish(Team& team);
  /// Waits for what `work(team)` queues, with no other thread's help.
  void complete(const std::function<void(Team&)>& work);
  /// After a failure: waits for the queue, if that still works, and drops the reads.
  void abandon();

 private:
  /// A piece of a read, on its way from pinned memory to its target.
  struct Arrival {
    std::byte* target;
    const std::byte* staged;
    int64_t bytes;
  };

  /// Small copies share one.
  struct Stage {
    std::optional<BlockPool::Lease> memory;
    int64_t used = 0;
    std::vector<Arrival> arrivals;
    /// Marked when the next stage opens.
    Event copied;
  };

  Stage& stage(size_t number) { return stages_[number % kStages]; }
  /// Room in the latest stage, for at most `kStageBytes`.
  std::byte* claim(int64_t bytes, Team& team);
  static void deliver(Stage& stage, Team& team);
  void release_stages();

  Driver& driver_;
  BlockPool& pinned_;
  std::unique_ptr<Queue> queue_;
  std::array<Stage, kStages> stages_;
  /// Since the last `finish`.
  size_t opened_ = 0;
  Event followed_;
};

}  // namespace dwell::gpu
