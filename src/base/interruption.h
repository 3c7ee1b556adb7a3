#pragma once

#include <functional>

namespace dwell {

/// Lets long plain loops on this thread end a run early, though they know nothing of runs.
class Interruption {
 public:
  /// `check` throws to stop, and must outlive this.
  explicit Interruption(const std::function<void()>& check);
  ~Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

  /// Calls the latest `check` of this thread, if there is one.
  static void poll();

 private:
  const std::function<void()>* outer_;
};

}  // namespace dwell
