// /proc/self/cgroup names the process's group in each hierarchy. /proc/self/mountinfo says where a
// hierarchy is mounted, and from which group down: a container often sees only its own.
#include <algorithm>
#include <charconv>
#include <string_view>
#include <vector>

#include "platform/posix/system_files.h"

namespace dwell {
namespace {

/// The parts that are not empty.
std::vector<std::string_view> split(std::string_view whole, char separator) {
  std::vector<std::string_view> parts;
  for (size_t start = 0, end = 0; start < whole.size(); start = end + 1) {
    end = std::min(whole.find(separator, start), whole.size());
    if (end > start) parts.push_back(whole.substr(start, end - start));
  }
  return parts;
}

bool lists(std::string_view controllers, std::string_view controller) {
  return std::ranges::count(split(controllers, ','), controller) > 0;
}

/// The number that `digits` starts with, or 0.
int64_t leading_number(std::string_view digits, int base = 10) {
  int64_t number = 0;
  std::from_chars(digits.begin(), digits.end(), number, base);
  return number;
}

/// The list of mounts spells a space or a backslash in octal, as in \040.
std::string unescaped(std::string_view field) {
  std::string path;
  for (size_t place = 0; place < field.size(); ++place) {
    if (field[place] == '\\') {
      path += static_cast<char>(leading_number(field.substr(place + 1, 3), 8));
      place += 3;
    } else {
      path += field[place];
    }
  }
  return path;
}

/// Each line is "NUMBER:CONTROLLERS:GROUP", where version 2 lists no controller.
std::string_view own_group(std::string_view groups, std::string_view controller, bool is_v2) {
  for (std::string_view line : split(groups, '\n')) {
    line.remove_prefix(line.find(':') + 1);
    const size_t colon = line.find(':');
    if (is_v2 ? colon == 0 : lists(line.substr(0, colon), controller))
      return line.substr(colon + 1);
  }
  return {};
}

/// The folders that lead from `top` down to `group`, unless it lies elsewhere.
std::optional<std::vector<std::string_view>> way_down(std::string_view top,
                                                      std::string_view group) {
  const std::vector<std::string_view> above = split(top, '/');
  const std::vector<std::string_view> whole = split(group, '/');
  const auto [unmatched, below] = std::ranges::mismatch(above, whole);
  if (unmatched != above.end() || (below != whole.end() && *below == "..")) return std::nullopt;
  return std::vector(below, whole.end());
}

/// No limit reads as "max" in version 2, and as -1 in version 1.
std::optional<int64_t> quota_in(const std::string& folder, bool is_v2) {
  const std::string limit = read_system_file(folder + (is_v2 ? "/cpu.max" : "/cpu.cfs_quota_us"));
  const int64_t quota = leading_number(limit);
  if (quota <= 0) return std::nullopt;
  const int64_t period = leading_number(is_v2 ? limit.substr(limit.find(' ') + 1)
                                              : read_system_file(folder + "/cpu.cfs_period_us"));
  if (period <= 0) return std::nullopt;
  return ((quota - 1) / period) + 1;
}

/// No limit reads as "max" in version 2, and as nearly 2^63 in version 1.
std::optional<int64_t> memory_limit_in(const std::string& folder, bool is_v2) {
  constexpr int64_t kUnlimited = int64_t{1} << 62;
  int64_t least = kUnlimited;
  const auto consider = [&](std::string_view digits) {
    if (const int64_t limit = leading_number(digits); limit > 0) least = std::min(least, limit);
  };
  consider(read_system_file(folder + (is_v2 ? "/memory.max" : "/memory.limit_in_bytes")));
  if (!is_v2) {
    // This covers the parents that a container does not see.
    constexpr std::string_view kInherited = "hierarchical_memory_limit ";
    const std::string statistics = read_system_file(folder + "/memory.stat");
    for (const std::string_view line : split(statistics, '\n')) {
      if (line.starts_with(kInherited)) consider(line.substr(kInherited.size()));
    }
  }
  return least < kUnlimited ? std::optional(least) : std::nullopt;
}

using ReadLimit = std::optional<int64_t> (*)(const std::string& folder, bool is_v2);

std::optional<int64_t> tightest_limit(const std::string& root, std::string_view controller,
                                      ReadLimit limit_in) {
  const std::string groups = read_system_file(root + "/proc/self/cgroup");
  const std::string mounts = read_system_file(root + "/proc/self/mountinfo");
  std::optional<int64_t> tightest;
  for (const std::string_view line : split(mounts, '\n')) {
    // "ID PARENT DEVICE TOP PLACE OPTIONS... - TYPE SOURCE CONTROLLERS"
    const bool is_v2 = line.find(" - cgroup2 ") != line.npos;
    if (!is_v2 && line.find(" - cgroup ") == line.npos) continue;
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() < 5 || (!is_v2 && !lists(fields.back(), controller))) continue;
    const auto way = way_down(unescaped(fields[3]), own_group(groups, controller, is_v2));
    if (!way) continue;

    std::string folder = root + unescaped(fields[4]);
    const auto consider = [&] {
      const std::optional<int64_t> limit = limit_in(folder, is_v2);
      if (limit && (!tightest || limit < tightest)) tightest = limit;
    };
    consider();
    for (const std::string_view name : *way) {
      folder.append("/").append(name);
      consider();
    }
  }
  return tightest;
}

}  // namespace

std::optional<int64_t> cgroup_cpu_quota(const std::string& root) {
  return tightest_limit(root, "cpu", quota_in);
}

std::optional<int64_t> cgroup_memory_limit(const std::string& root) {
  return tightest_limit(root, "memory", memory_limit_in);
}

}  // namespace dwell
