#pragma once

#include <chrono>
#include <cstdio>
#include <string>
#include <utility>

#include "system/system.h"

namespace dwell::cli {

/// A bar on the last line of standard error, if that is a terminal and there are several things to
/// do. Without a total, it shows only the activity.
class Progress {
 public:
  explicit Progress(size_t total, std::string activity = {})
      : total_(total),
        activity_(std::move(activity)),
        is_shown_((total > 1 || !activity_.empty()) && is_terminal(stderr)) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { erase(); }

  /// Makes way for other text.
  void erase() const {
    if (is_shown_) write_text(stderr, "\r\x1b[K");
  }

  void advance() {
    constexpr size_t kWidth = 24;
    if (!is_shown_) return;
    if (!activity_.empty()) write_text(stderr, activity_ + " ");
    if (total_ == 0) return;
    const std::string bar(kWidth * ++done_ / total_, '#');
    const std::chrono::duration<double> elapsed = Clock::now() - start_;
    const double rate = static_cast<double>(done_) / elapsed.count();
    std::fprintf(stderr, "[%-*s] %zu/%zu, %.1f a second, %.0f s left", int{kWidth}, bar.c_str(),
                 done_, total_, rate, static_cast<double>(total_ - done_) / rate);
    std::fflush(stderr);
  }

 private:
  using Clock = std::chrono::steady_clock;

  size_t total_;
  std::string activity_;
  bool is_shown_;
  size_t done_ = 0;
  Clock::time_point start_ = Clock::now();
};

}  // namespace dwell::cli
