#include "data/interrupts.h"

#include <array>
#include <chrono>
#include <tuple>

#include "system/system.h"

namespace dwell::cli {
namespace {

std::mutex gate;
std::array<std::timed_mutex, 2> writing;

/// It keeps the locks for good, so that no more writing begins.
void finish_writing() {
  gate.lock();
  writing[Uninterrupted::file].lock();
  std::ignore = writing[Uninterrupted::line].try_lock_for(std::chrono::seconds(1));
}

}  // namespace

void watch_for_interrupts() { on_interrupt(finish_writing); }

Uninterrupted::Uninterrupted(Kind kind) {
  const std::lock_guard open(gate);
  lock_ = std::unique_lock(writing[kind]);
}

}  // namespace dwell::cli
