// Ctrl-C, SIGTERM and SIGHUP end the program at once, as usual, unless it is in the middle of
// writing a file or a line.
#pragma once

#include <cstdint>
#include <mutex>

namespace dwell::cli {

/// Call it before any other thread starts.
void watch_for_interrupts();

class Uninterrupted {
 public:
  /// A line holds off an interrupt for only a second, as nobody may be reading it.
  enum Kind : uint8_t { file, line };

  explicit Uninterrupted(Kind kind);

 private:
  std::unique_lock<std::timed_mutex> lock_;
};

}  // namespace dwell::cli
