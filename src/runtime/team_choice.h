// Where cores are far apart, or slow to wake, a short run can take longer on a team than on its
// caller alone. No plan can know that, and on a virtual machine it changes from minute to minute.
// So such runs are timed, and go the faster way. Their results are the same.
#pragma once

#include <array>
#include <atomic>
#include <chrono>

namespace dwell {

/// Runs that overlap may lose each other's records, which only delays a choice.
class TeamChoice {
 public:
  /// The choice is made anew after this many runs, by the shortest of them.
  static constexpr int kWindow = 8;

  bool prefers_alone() const { return prefers_alone_.load(std::memory_order_relaxed); }
  void record(bool was_alone, std::chrono::nanoseconds time);

 private:
  void choose(bool was_alone);

  std::atomic<bool> prefers_alone_ = false;
  std::atomic<int> runs_ = 0;
  std::atomic<int64_t> shortest_ = INT64_MAX;
  std::atomic<int> windows_since_change_ = 0;
  /// From the last window with the team and the last alone, or 0 before the first.
  std::array<std::atomic<int64_t>, 2> nanoseconds_ = {};
};

}  // namespace dwell
