#include "runtime/team_choice.h"

#include <algorithm>

namespace dwell {
namespace {

/// A longer run gains from its team wherever the cores are, and would lose too much in a trial.
constexpr int64_t kLongestTried = 1'000'000;
constexpr int kWindowsBeforeFirstTrial = 4;
constexpr int kWindowsBetweenTrials = 32;
/// A team that is this much faster is not put to the test again.
constexpr double kClearGain = 1.25;

}  // namespace

void TeamChoice::record(bool was_alone, std::chrono::nanoseconds time) {
  if (was_alone != prefers_alone()) return;
  shortest_ = std::clamp<int64_t>(time.count(), 1, shortest_);
  if (++runs_ < kWindow) return;
  runs_ = 0;
  nanoseconds_[was_alone ? 1 : 0] = shortest_.exchange(INT64_MAX);
  choose(was_alone);
}

void TeamChoice::choose(bool was_alone) {
  const int64_t team = nanoseconds_[0];
  const int64_t alone = nanoseconds_[1];
  const int windows = std::min(windows_since_change_ + 1, kWindowsBetweenTrials);
  bool goes_alone = alone < team;
  if (alone == 0) {
    goes_alone = team <= kLongestTried && windows >= kWindowsBeforeFirstTrial;
  } else if (goes_alone == was_alone && windows == kWindowsBetweenTrials) {
    goes_alone = !was_alone && static_cast<double>(alone) < kClearGain * static_cast<double>(team);
  }
  windows_since_change_ = goes_alone == was_alone ? windows : 0;
  prefers_alone_ = goes_alone;
}

}  // namespace dwell
