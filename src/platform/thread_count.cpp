#include "platform/thread_count.h"

#include <algorithm>
#include <charconv>
#include <string>

#include "base/errors.h"
#include "platform/affinity.h"
#include "platform/process.h"

namespace dwell {

int usable_cpus() {
  const int64_t in_mask = Affinity::of_this_thread().count();
  return static_cast<int>(std::min(in_mask, cpu_quota().value_or(in_mask)));
}

int usable_cores() { return std::min(Affinity::of_this_thread().physical_cores(), usable_cpus()); }

int default_thread_count() {
  const std::string setting = environment("DWELL_THREADS");
  if (setting.empty()) return usable_cores();
  const std::string_view digits = setting;
  int count = 0;
  const auto parsed = std::from_chars(digits.begin(), digits.end(), count);
  require<DeviceError>(parsed.ptr == digits.end() && count > 0, "DWELL_THREADS is '", digits,
                       "'; use a positive number");
  return count;
}

}  // namespace dwell
