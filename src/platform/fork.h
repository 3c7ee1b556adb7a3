#pragma once

#include <mutex>

#include "platform/threads.h"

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
  StaticMutex mutex_;
  ForkSafeMutex* older_ = nullptr;
  ForkSafeMutex* younger_ = nullptr;
};

/// Has each `fork` call those that are not null. Says whether it will.
bool on_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

}  // namespace dwell
