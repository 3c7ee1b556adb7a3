#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace dwell::cpu {

/// The tightest CPU quota of this process's cgroups and their parents, in either version, rounded
/// up to whole CPUs. `root` is put before every path that is read.
std::optional<int64_t> cgroup_quota(const std::string& root = "");

}  // namespace dwell::cpu
