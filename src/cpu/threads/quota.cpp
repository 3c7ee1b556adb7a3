// /proc/self/cgroup names the process's group in each hierarchy. /proc/self/mountinfo says where a
// hierarchy is mounted, and from which group down: a container often sees only its own.
#include "cpu/threads/quota.h"

#include <algorithm>
#include <charconv>
#include <string_view>
#include <vector>

#include "cpu/threads/system_file.h"

namespace dwell::cpu {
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

bool lists_cpu(std::string_view controllers) {
  return std::ranges::count(split(controllers, ','), "cpu") > 0;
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
std::string_view own_group(std::string_view groups, bool is_v2) {
  for (std::string_view line : split(groups, '\n')) {
    line.remove_prefix(line.find(':') + 1);
    const size_t colon = line.find(':');
    if (is_v2 ? colon == 0 : lists_cpu(line.substr(0, colon))) return line.substr(colon + 1);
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

}  // namespace

std::optional<int64_t> cgroup_quota(const std::string& root) {
  const std::string groups = read_system_file(root + "/proc/self/cgroup");
  const std::string mounts = read_system_file(root + "/proc/self/mountinfo");
  std::optional<int64_t> tightest;
  for (const std::string_view line : split(mounts, '\n')) {
    // "ID PARENT DEVICE TOP PLACE OPTIONS... - TYPE SOURCE CONTROLLERS"
    const bool is_v2 = line.find(" - cgroup2 ") != line.npos;
    if (!is_v2 && line.find(" - cgroup ") == line.npos) continue;
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() < 5 || (!is_v2 && !lists_cpu(fields.back()))) continue;
    const auto way = way_down(unescaped(fields[3]), own_group(groups, is_v2));
    if (!way) continue;

    std::string folder = root + unescaped(fields[4]);
    const auto consider = [&] {
      const std::optional<int64_t> quota = quota_in(folder, is_v2);
      if (quota && (!tightest || quota < tightest)) tightest = quota;
    };
    consider();
    for (const std::string_view name : *way) {
      folder.append("/").append(name);
      consider();
    }
  }
  return tightest;
}

}  // namespace dwell::cpu
