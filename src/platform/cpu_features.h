// What the processor has and the system has switched on.
#pragma once

#include <string_view>

namespace dwell {

/// Takes a compiler's name for the feature, such as "avx512bw" or "dotprod". On x86 it asks CPUID
/// and XGETBV: g++ 12's __builtin_cpu_supports finds nothing unless the vendor is Intel or AMD.
bool has_cpu_feature(std::string_view name);

/// Asks once for AMX's registers, for the process and its forks. Linux refuses if a thread has a
/// small stack for signals, and afterwards refuses such stacks, so only ask when there is a use.
bool request_tile_registers();

bool is_amd();
/// Zen 3 or Zen 4.
bool is_amd_family_19h();

}  // namespace dwell
