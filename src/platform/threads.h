// The system's threads, locks and waits, as far as the standard library's will not do.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>

namespace dwell {

enum class ThreadHandle : uintptr_t {};

/// Calls `body(argument)` on a thread that takes no signals and that nobody joins. Gives nothing if
/// the system refuses.
std::optional<ThreadHandle> start_thread(void* (*body)(void*), void* argument);

/// Sleeps until `word` has another value and `wake_sleeper` is called.
void sleep_while(std::atomic<int>& word, int value);
void wake_sleeper(std::atomic<int>& word);

/// A mutex that needs neither construction nor destruction, which MinGW's `std::mutex` does.
#ifdef _WIN32
class StaticMutex {
 public:
  void lock();
  void unlock();

 private:
  void* state_ = nullptr;
};
#else
using StaticMutex = std::mutex;
#endif

}  // namespace dwell
