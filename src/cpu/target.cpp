#include "cpu/target.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>
#include <string>
#include <vector>

#include "base/errors.h"
#include "base/never_destroyed.h"
#include "platform/cpu_features.h"

namespace dwell::cpu {
namespace {

using Words = std::vector<std::string_view>;

Words words_of(std::string_view line) {
  Words words;
  for (const auto word : std::views::split(line, ' ')) words.emplace_back(word.begin(), word.end());
  return words;
}

struct Row {
  TargetFacts facts;
  Words features;
  /// Empty for another architecture's target.
  Words allowed_by;

  bool is_allowed_by(std::string_view limit) const {
    return std::ranges::count(allowed_by, limit) > 0;
  }
};

#define DWELL_TARGET_ROW(name, lanes, product, cycles, kinds, features, allowed_by) \
  Row{{#name, lanes, ByteProduct::product, cycles}, words_of(features), words_of(allowed_by)},

const std::array<Row, kTargetKinds.size()>& rows() {
  return never_destroyed([] {
    // The cost of a 256-bit instruction, where a 512-bit one costs 1. Zen 4 runs the wider one in
    // two halves, so there a narrow layer does better on vectors that it fills.
    const double half = is_amd_family_19h() ? 0.55 : 0.85;
    return std::array{DWELL_TARGETS(DWELL_TARGET_ROW)};
  });
}

/// Every limit allows the architecture's first target.
const Words& limits() {
  return std::ranges::find_if(rows(), [](const Row& row) { return !row.allowed_by.empty(); })
      ->allowed_by;
}

std::string limit_names() {
  std::string names;
  for (const std::string_view& limit : limits()) {
    if (!names.empty()) names += &limit == &limits().back() ? " or " : ", ";
    names += limit;
  }
  return names;
}

}  // namespace

const TargetFacts& facts_of(Target target) { return rows().at(static_cast<size_t>(target)).facts; }

TargetSet TargetSet::detect() {
  const char* setting = std::getenv("DWELL_MAX_ISA");
  const std::string_view limit = setting == nullptr || *setting == '\0' ? limits().back() : setting;
  if (std::ranges::count(limits(), limit) == 0) {
    fail<DeviceError>("DWELL_MAX_ISA is '", limit, "'; use ", limit_names());
  }
  TargetSet set;
  for (size_t index = 0; const Row& row : rows()) {
    set.members_[index++] =
        row.is_allowed_by(limit) && std::ranges::all_of(row.features, has_cpu_feature);
  }
  return set;
}

TargetSet TargetSet::fastest() const {
  TargetSet set = *this;
  bool has_later = false;
  for (size_t index = rows().size(); index-- > 0;) {
    if (!members_[index] || !is_compiled_for(index, SourceKind::simd)) continue;
    if (has_later && rows().at(index).facts.lanes == 4) set.members_[index] = false;
    has_later = true;
  }
  return set;
}

TargetSet TargetSet::with(Target target) const {
  TargetSet set = *this;
  const Row& row = rows().at(static_cast<size_t>(target));
  set.members_[static_cast<size_t>(target)] =
      !row.allowed_by.empty() && std::ranges::all_of(row.features, has_cpu_feature);
  return set;
}

std::string_view TargetSet::isa() const {
  std::string_view best;
  for (size_t index = 0; const Row& row : rows()) {
    if (members_[index++] && row.is_allowed_by(row.facts.name)) best = row.facts.name;
  }
  return best;
}

}  // namespace dwell::cpu
