// This test program's global allocator counts, and can refuse.
#pragma once

#include <cstdint>

namespace dwell::test {

/// Of all threads, since the program began.
int64_t allocations_made();
int64_t allocations_alive();

/// While it lives, this thread's allocation number `first`, counted from 0, fails. If it
/// `persists`, so do all later ones.
class Shortage {
 public:
  Shortage(int64_t first, bool persists);
  ~Shortage();
  Shortage(const Shortage&) = delete;
  Shortage& operator=(const Shortage&) = delete;

  bool has_struck() const { return left_ < 0; }
  /// Counts one allocation.
  bool refuses() { return --left_ == -1 || (has_struck() && persists_); }

 private:
  int64_t left_;
  bool persists_;
};

}  // namespace dwell::test
