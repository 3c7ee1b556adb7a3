#include "platform/affinity.h"

#include <algorithm>
#include <thread>

namespace dwell {

Affinity Affinity::of_this_thread() {
  Affinity mask;
  if (sched_getaffinity(0, sizeof mask.sets_, mask.sets_.data()) == 0) return mask;
  // A sandbox may forbid the question.
  const unsigned online = std::max(std::thread::hardware_concurrency(), 1U);
  for (unsigned cpu = 0; cpu < online; ++cpu) CPU_SET_S(cpu, sizeof mask.sets_, mask.sets_.data());
  return mask;
}

bool Affinity::has(int cpu) const { return CPU_ISSET_S(cpu, sizeof sets_, sets_.data()); }

int Affinity::count() const { return CPU_COUNT_S(sizeof sets_, sets_.data()); }

void Affinity::apply_to(pthread_t thread) const {
  pthread_setaffinity_np(thread, sizeof sets_, sets_.data());
}

bool Affinity::operator==(const Affinity& other) const {
  return CPU_EQUAL_S(sizeof sets_, sets_.data(), other.sets_.data());
}

}  // namespace dwell
