#pragma once

#include <pthread.h>
#include <sched.h>

#include <array>

namespace dwell {

/// The logical CPUs that a thread may run on.
class Affinity {
 public:
  static constexpr int kMostCpus = 8192;

  static Affinity of_this_thread();

  bool has(int cpu) const;
  int count() const;
  /// If the system refuses, the thread stays where it is.
  void apply_to(pthread_t thread) const;

  bool operator==(const Affinity& other) const;

 private:
  std::array<cpu_set_t, kMostCpus / CPU_SETSIZE> sets_ = {};
};

}  // namespace dwell
