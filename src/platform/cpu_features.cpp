#include "platform/cpu_features.h"

#ifdef __x86_64__
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include <algorithm>
#include <vector>

#include "base/never_destroyed.h"

namespace dwell {
namespace {

using Names = std::vector<std::string_view>;

#ifdef __x86_64__
struct Leaf {
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
};

/// Zeros beyond the processor's last leaf.
Leaf cpuid(unsigned number, unsigned subleaf = 0) {
  Leaf leaf;
  __get_cpuid_count(number, subleaf, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
  return leaf;
}

/// The kinds of register that the system saves for each thread.
[[gnu::target("xsave")]] unsigned saved_registers() { return __builtin_ia32_xgetbv(0); }

bool has_all(unsigned word, unsigned bits) { return (word & bits) == bits; }

Names ask_processor() {
  constexpr unsigned kXmmAndYmm = 0x06;
  constexpr unsigned kMasksAndZmm = 0xe0;
  constexpr unsigned kTiles = 0x60000;
  const Leaf basic = cpuid(1);
  const Leaf extended = cpuid(7);
  const Leaf newer = extended.eax >= 1 ? cpuid(7, 1) : Leaf();
  Names names;
  const auto add = [&](std::string_view name, unsigned word, unsigned bit) {
    if (has_all(word, bit)) names.push_back(name);
  };
  add("sse4.1", basic.ecx, bit_SSSE3 | bit_SSE4_1);
  if (!has_all(basic.ecx, bit_OSXSAVE | bit_AVX) || !has_all(saved_registers(), kXmmAndYmm)) {
    return names;
  }
  add("fma", basic.ecx, bit_FMA);
  add("avx2", extended.ebx, bit_AVX2);
  add("bmi2", extended.ebx, bit_BMI2);
  add("avxvnni", newer.eax, bit_AVXVNNI);
  if (!has_all(saved_registers(), kMasksAndZmm)) return names;
  add("avx512f", extended.ebx, bit_AVX512F);
  add("avx512bw", extended.ebx, bit_AVX512BW);
  add("avx512dq", extended.ebx, bit_AVX512DQ);
  add("avx512vl", extended.ebx, bit_AVX512VL);
  add("avx512vnni", extended.ecx, bit_AVX512VNNI);
  add("avx512vbmi", extended.ecx, bit_AVX512VBMI);
  add("avx512bf16", newer.eax, bit_AVX512BF16);
  if (!has_all(saved_registers(), kTiles)) return names;
  add("amx-bf16", extended.edx, 1U << 22);
  add("amx-tile", extended.edx, 1U << 24);
  add("amx-int8", extended.edx, 1U << 25);
  return names;
}
#elif defined(__aarch64__)
/// The system tells only of what every core, big and little, has.
Names ask_processor() {
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0 ? Names{"dotprod"} : Names();
}
#else
Names ask_processor() { return {}; }
#endif

}  // namespace

bool has_cpu_feature(std::string_view name) {
  // In a virtual machine, each CPUID is a trip to the hypervisor.
  return std::ranges::count(never_destroyed([] { return ask_processor(); }), name) > 0;
}

bool is_amd() {
#ifdef __x86_64__
  return static_cast<bool>(__builtin_cpu_is("amd"));
#else
  return false;
#endif
}

bool is_amd_family_19h() {
#ifdef __x86_64__
  return static_cast<bool>(__builtin_cpu_is("amdfam19h"));
#else
  return false;
#endif
}

}  // namespace dwell
