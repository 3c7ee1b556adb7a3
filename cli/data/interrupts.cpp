#include "data/interrupts.h"

#include <array>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <thread>

namespace dwell::cli {
namespace {

/// The watcher takes it for good, so that no more writing begins.
std::mutex gate;
std::array<std::timed_mutex, 2> writing;

void end_on(sigset_t signals) {
  int number = 0;
  sigwait(&signals, &number);
  const std::lock_guard closed(gate);
  const std::lock_guard no_file(writing[Uninterrupted::file]);
  const std::unique_lock no_line(writing[Uninterrupted::line], std::chrono::seconds(1));
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  std::raise(number);
  // The first process of a container is not ended by a signal that it does not handle.
  std::_Exit(128 + number);
}

}  // namespace

void watch_for_interrupts() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // One that is ignored, as under nohup, stays so.
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&signals, number);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread(end_on, signals).detach();
}

Uninterrupted::Uninterrupted(Kind kind) {
  const std::lock_guard open(gate);
  lock_ = std::unique_lock(writing[kind]);
}

}  // namespace dwell::cli
