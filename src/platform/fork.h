#pragma once

#include <mutex>

namespace dwell {

/// A mutex that `fork` waits for, so that a child never finds it held by a thread that it lacks.
/// `fork` takes all of them, the oldest first. So a thread that holds one may lock only younger
/// ones, and may neither make nor destroy any.
class ForkSafeMutex {
 public:
  ForkSafeMutex();
  ~ForkSafeMutex();
  ForkSafeMutex(const ForkSafeMutex&) = delete;
  ForkSafeMutex& operator=(const ForkSafeMutex&) = delete;

  void lock() { mutex_.lock(); }
  void unlock() { mutex_.unlock(); }

  /// What `fork` calls before and after.
  static void lock_all();
  static void unlock_all();

 private:
  std::mutex mutex_;
  ForkSafeMutex* older_ = nullptr;
  ForkSafeMutex* younger_ = nullptr;
};

/// Differs in the child of a `fork`.
int process_id();

}  // namespace dwell
