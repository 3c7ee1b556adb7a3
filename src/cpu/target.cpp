#include "cpu/target.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ranges>

#include "base/errors.h"
#include "base/never_destroyed.h"
#include "platform/cpu_features.h"

namespace dwell::cpu {
namespace {

/// The cost of a 256-bit instruction, where a 512-bit one costs 1. Zen 4 runs the wider one in two
/// halves, so there a narrow layer does better on vectors that it fills.
double half_width_cycles() { return is_amd_family_19h() ? 0.55 : 0.85; }

struct Limit {
  std::string_view name;
  Target best;
  unsigned long allowed;  ///< One bit per target.
};

#ifdef __aarch64__
// Every AArch64 processor has NEON, so that is as portable as code gets.
constexpr std::array<Limit, 3> kLimits = {{{"portable", Target::neon, 0b010000000},
                                           {"neon", Target::neon, 0b010000000},
                                           {"neondot", Target::neondot, 0b110000000}}};
#else
constexpr std::array<Limit, 5> kLimits = {{{"portable", Target::portable, 0b0000001},
                                           {"avx2", Target::avx2, 0b0000011},
                                           {"avxvnni", Target::avxvnni, 0b0000111},
                                           {"avx512", Target::avx512, 0b0001011},
                                           {"avx512vnni", Target::avx512vnni, 0b1111111}}};
#endif

std::string limit_names() {
  std::string names(kLimits[0].name);
  for (const Limit& limit : kLimits | std::views::drop(1)) {
    names += text(&limit == &kLimits.back() ? " or " : ", ", limit.name);
  }
  return names;
}

std::bitset<16> supported_targets() {
  std::bitset<16> supported;
  const auto set = [&](Target target, bool on) { supported[static_cast<size_t>(target)] = on; };
  set(kLimits[0].best, true);
#ifdef __x86_64__
  const X86Features& features = x86_features();
  set(Target::avx2, features.avx2);
  set(Target::avxvnni, features.avxvnni);
  set(Target::avx512, features.avx512);
  set(Target::avx512half, features.avx512vnni);
  set(Target::avx512vnni, features.avx512vnni);
  set(Target::avx512bf16, features.avx512bf16);
#elif defined(__aarch64__)
  set(Target::neondot, has_neon_dot());
#endif
  return supported;
}

}  // namespace

const TargetFacts& facts_of(Target target) {
  const auto& facts = never_destroyed([] {
    const double half = half_width_cycles();
    using enum ByteProduct;
    return std::array<TargetFacts, 9>{{{"portable", 4, pairs, 1.5},
                                       {"avx2", 8, pairs, half},
                                       {"avxvnni", 8, mixed_dot, half},
                                       {"avx512", 16, pairs, 1},
                                       {"avx512half", 8, mixed_dot, half * 0.98},
                                       {"avx512vnni", 16, mixed_dot, 1},
                                       {"avx512bf16", 16, pairs, 1},
                                       {"neon", 4, widening, 1},
                                       {"neondot", 4, same_sign_dot, 1}}};
  });
  return facts.at(static_cast<size_t>(target));
}

TargetSet TargetSet::detect() {
  TargetSet set;
  set.members_ = supported_targets();
  const char* setting = std::getenv("DWELL_MAX_ISA");
  if (setting == nullptr || *setting == '\0') return set;
  const auto* limit = std::ranges::find(kLimits, setting, &Limit::name);
  require<DeviceError>(limit != kLimits.end(), "DWELL_MAX_ISA is '", setting, "'; use ",
                       limit_names());
  set.members_ &= limit->allowed;
  return set;
}

std::string_view TargetSet::isa() const {
  return std::ranges::find_if(std::views::reverse(kLimits),
                              [&](const Limit& limit) { return has(limit.best); })
      ->name;
}

}  // namespace dwell::cpu
