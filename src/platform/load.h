#pragma once

#include <chrono>

namespace dwell {

/// Shares out the cores among the runs that overlap. A caller is between two runs now and then, so
/// this goes by the most runs that it has seen at once of late.
class Load {
 public:
  /// Counts a run that would like `wanted` threads, and returns how many it may take. That is
  /// `wanted` or a whole fraction of the cores, so that few sizes of team need a plan.
  int enter(int wanted, int cores, std::chrono::steady_clock::time_point now);
  void leave(int threads, std::chrono::steady_clock::time_point now);
  /// For threads that the system then refused.
  void give_back(int threads) { busy_threads_ -= threads; }

 private:
  void update_peak(int cores, std::chrono::steady_clock::time_point now);

  int runs_ = 0;
  int busy_threads_ = 0;
  int peak_ = 0;
  /// It replaces `peak_` once enough runs have started.
  int next_peak_ = 0;
  int starts_ = 0;
  /// How many runs in a row have found no other.
  int lone_starts_ = 0;
  std::chrono::steady_clock::time_point last_end_;
};

}  // namespace dwell
