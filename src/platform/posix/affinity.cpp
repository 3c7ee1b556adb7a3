#include "platform/affinity.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <set>
#include <string>
#include <thread>

#include "base/errors.h"
#include "platform/posix/system_files.h"

namespace dwell {

Affinity Affinity::of_this_thread() {
  Affinity mask;
  auto* const set = reinterpret_cast<cpu_set_t*>(mask.words_.data());
  if (sched_getaffinity(0, sizeof mask.words_, set) == 0) return mask;
  // A sandbox may forbid the question.
  const unsigned online = std::max(std::thread::hardware_concurrency(), 1U);
  for (unsigned cpu = 0; cpu < online; ++cpu) CPU_SET_S(cpu, sizeof mask.words_, set);
  return mask;
}

int Affinity::physical_cores() const {
  std::set<std::string> cores;
  for (int cpu = 0; cpu < kMostCpus; ++cpu) {
    if (((words_[cpu / kWordBits] >> (cpu % kWordBits)) & 1) == 0) continue;
    const std::string siblings = read_system_file(
        text("/sys/devices/system/cpu/cpu", cpu, "/topology/thread_siblings_list"));
    cores.insert(siblings.empty() ? std::to_string(cpu) : siblings);
  }
  return static_cast<int>(cores.size());
}

void Affinity::apply_to(ThreadHandle thread) const {
  pthread_setaffinity_np(static_cast<pthread_t>(thread), sizeof words_,
                         reinterpret_cast<const cpu_set_t*>(words_.data()));
}

}  // namespace dwell
