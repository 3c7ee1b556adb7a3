// What Linux tells in /proc and /sys.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace dwell {

/// The text of such a file, or nothing if it cannot be read. A stream would also give nothing if
/// memory ran out, and a limit would go unseen.
std::string read_system_file(const std::string& path);

/// The tightest limits of this process's cgroups and their parents, in either version and in the
/// units of `process.h`. `root` is put before every path that is read.
std::optional<int64_t> cgroup_cpu_quota(const std::string& root = "");
std::optional<int64_t> cgroup_memory_limit(const std::string& root = "");

}  // namespace dwell
