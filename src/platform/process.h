// What the system has given this process.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace dwell {

/// Differs in the child of a `fork`.
int process_id();

/// In UTF-8. Empty if the variable is not set.
std::string environment(const char* name);

inline bool is_switched_on(const char* name) {
  const std::string value = environment(name);
  return !value.empty() && value != "0";
}

/// What its cgroups allow, or on Windows its job, rounded up to whole CPUs.
std::optional<int64_t> cpu_quota();
/// The same in bytes.
std::optional<int64_t> memory_quota();

}  // namespace dwell
