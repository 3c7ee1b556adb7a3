#include "platform/thread_count.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <set>
#include <string>

#include "base/errors.h"
#include "platform/affinity.h"
#include "platform/cgroup.h"
#include "platform/files.h"

namespace dwell {
namespace {

int physical_cores() {
  const Affinity allowed = Affinity::of_this_thread();
  std::set<std::string> cores;
  for (int cpu = 0; cpu < Affinity::kMostCpus; ++cpu) {
    if (!allowed.has(cpu)) continue;
    const std::string siblings = read_system_file(
        text("/sys/devices/system/cpu/cpu", cpu, "/topology/thread_siblings_list"));
    cores.insert(siblings.empty() ? std::to_string(cpu) : siblings);
  }
  return static_cast<int>(cores.size());
}

}  // namespace

int usable_cpus() {
  const int64_t in_mask = Affinity::of_this_thread().count();
  return static_cast<int>(std::min(in_mask, cgroup_cpu_quota().value_or(in_mask)));
}

int usable_cores() { return std::min(physical_cores(), usable_cpus()); }

int default_thread_count() {
  const char* setting = std::getenv("DWELL_THREADS");
  if (setting == nullptr || *setting == '\0') return usable_cores();
  const std::string_view digits = setting;
  int count = 0;
  const auto parsed = std::from_chars(digits.begin(), digits.end(), count);
  require<DeviceError>(parsed.ptr == digits.end() && count > 0, "DWELL_THREADS is '", digits,
                       "'; use a positive number");
  return count;
}

}  // namespace dwell
