#include "platform/cpu_features.h"

#ifdef __x86_64__
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include "base/never_destroyed.h"

namespace dwell {
namespace {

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

X86Features ask_processor() {
  constexpr unsigned kXmmAndYmm = 0x06;
  constexpr unsigned kMasksAndZmm = 0xe0;
  if (!has_all(cpuid(1).ecx, bit_OSXSAVE | bit_AVX | bit_FMA)) return {};
  const unsigned saved = saved_registers();
  const Leaf extended = cpuid(7);
  if (!has_all(saved, kXmmAndYmm) || !has_all(extended.ebx, bit_AVX2 | bit_BMI2)) return {};
  const Leaf newer = extended.eax >= 1 ? cpuid(7, 1) : Leaf();
  const bool avx512 =
      has_all(saved, kMasksAndZmm) &&
      has_all(extended.ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);
  return {.avx2 = true,
          .avxvnni = has_all(newer.eax, bit_AVXVNNI),
          .avx512 = avx512,
          .avx512vnni = avx512 && has_all(extended.ecx, bit_AVX512VNNI),
          .avx512bf16 = avx512 && has_all(newer.eax, bit_AVX512BF16),
          .avx512vbmi = avx512 && has_all(extended.ecx, bit_AVX512VBMI)};
}
#else
X86Features ask_processor() { return {}; }
#endif

}  // namespace

// In a virtual machine, each CPUID is a trip to the hypervisor.
const X86Features& x86_features() {
  return never_destroyed([] { return ask_processor(); });
}

bool is_amd_family_19h() {
#ifdef __x86_64__
  return static_cast<bool>(__builtin_cpu_is("amdfam19h"));
#else
  return false;
#endif
}

bool has_neon_dot() {
#ifdef __aarch64__
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

}  // namespace dwell
