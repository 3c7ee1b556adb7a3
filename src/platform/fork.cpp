#include "platform/fork.h"

namespace dwell {
namespace {

// These need neither construction nor destruction, as a model may be a static object too.
constinit StaticMutex list_mutex;
constinit ForkSafeMutex* oldest = nullptr;
constinit ForkSafeMutex* youngest = nullptr;

// Not on first use, as another thread's `fork` could be past its handlers by then.
[[maybe_unused]] const bool kForkHandlers =
    on_fork(ForkSafeMutex::lock_all, ForkSafeMutex::unlock_all, ForkSafeMutex::unlock_all);

}  // namespace

ForkSafeMutex::ForkSafeMutex() {
  const std::scoped_lock lock(list_mutex);
  older_ = youngest;
  (older_ != nullptr ? older_->younger_ : oldest) = this;
  youngest = this;
}

ForkSafeMutex::~ForkSafeMutex() {
  const std::scoped_lock lock(list_mutex);
  (older_ != nullptr ? older_->younger_ : oldest) = younger_;
  (younger_ != nullptr ? younger_->older_ : youngest) = older_;
}

void ForkSafeMutex::lock_all() {
  list_mutex.lock();
  for (ForkSafeMutex* each = oldest; each != nullptr; each = each->younger_) each->lock();
}

void ForkSafeMutex::unlock_all() {
  for (ForkSafeMutex* each = oldest; each != nullptr; each = each->younger_) each->unlock();
  list_mutex.unlock();
}

}  // namespace dwell
