// The tightest limits of this process's cgroups and their parents, in either version. `root` is put
// before every path that is read.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace dwell {

/// Rounded up to whole CPUs.
std::optional<int64_t> cgroup_cpu_quota(const std::string& root = "");
/// In bytes.
std::optional<int64_t> cgroup_memory_limit(const std::string& root = "");

}  // namespace dwell
