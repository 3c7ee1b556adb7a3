#include "platform/threads.h"

#include <pthread.h>

#include <csignal>

namespace dwell {

std::optional<ThreadHandle> start_thread(void* (*body)(void*), void* argument) {
  // Signals are for the application's own threads. A blocked fault would bypass its handler.
  sigset_t blocked;
  sigset_t saved;
  sigfillset(&blocked);
  for (const int fault : {SIGBUS, SIGFPE, SIGILL, SIGSEGV}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &saved);
  pthread_t thread = {};
  const bool has_started = pthread_create(&thread, nullptr, body, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &saved, nullptr);
  if (!has_started) return std::nullopt;
  pthread_setname_np(thread, "dwell");
  pthread_detach(thread);
  return ThreadHandle{thread};
}

void sleep_while(std::atomic<int>& word, int value) { word.wait(value); }

void wake_sleeper(std::atomic<int>& word) { word.notify_one(); }

}  // namespace dwell
