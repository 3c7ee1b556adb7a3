#include "platform/load.h"

#include <algorithm>

namespace dwell {
namespace {

/// After a pause this long, earlier callers say nothing about the next.
constexpr std::chrono::milliseconds kLull(10);
constexpr int kStartsPerCaller = 4;

}  // namespace

int Load::enter(int wanted, int cores, std::chrono::steady_clock::time_point now) {
  ++runs_;
  update_peak(cores, now);
  const int room = std::max(1, std::min(cores / peak_, cores - busy_threads_));
  const int threads = wanted <= room ? wanted : std::max(1, cores / ((cores / (room + 1)) + 1));
  busy_threads_ += threads;
  return threads;
}

void Load::leave(int threads, std::chrono::steady_clock::time_point now) {
  --runs_;
  busy_threads_ -= threads;
  last_end_ = now;
}

void Load::update_peak(int cores, std::chrono::steady_clock::time_point now) {
  lone_starts_ = runs_ == 1 ? std::min(lone_starts_ + 1, 2) : 0;
  const bool is_alone = lone_starts_ == 2 || (lone_starts_ == 1 && now - last_end_ > kLull);
  if (is_alone || ++starts_ > kStartsPerCaller * std::min(peak_, cores)) {
    peak_ = is_alone ? 0 : next_peak_;
    next_peak_ = 0;
    starts_ = 0;
  }
  peak_ = std::max(peak_, runs_);
  next_peak_ = std::max(next_peak_, runs_);
}

}  // namespace dwell
