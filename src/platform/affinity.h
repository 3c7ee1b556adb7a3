#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "platform/threads.h"

namespace dwell {

/// The logical CPUs that a thread may run on. On Windows they lie in one processor group.
class Affinity {
 public:
  static Affinity of_this_thread();

  int count() const {
    int cpus = 0;
    for (const uint64_t word : words_) cpus += word != 0 ? std::popcount(word) : 0;
    return cpus;
  }
  int physical_cores() const;
  /// If the system refuses, the thread stays where it is.
  void apply_to(ThreadHandle thread) const;

  bool operator==(const Affinity& other) const = default;

 private:
  static constexpr int kMostCpus = 8192;
  static constexpr int kWordBits = 64;

  std::array<uint64_t, kMostCpus / kWordBits> words_ = {};
};

}  // namespace dwell
