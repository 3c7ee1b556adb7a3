// What the processor has and the system has switched on.
#pragma once

namespace dwell {

/// By CPUID and XGETBV. g++ 12's __builtin_cpu_supports finds nothing unless the vendor is Intel or
/// AMD.
struct X86Features {
  /// With FMA and BMI2.
  bool avx2 = false;
  bool avxvnni = false;
  /// F, BW, DQ and VL.
  bool avx512 = false;
  bool avx512vnni = false;
  bool avx512bf16 = false;
  bool avx512vbmi = false;
};

/// None on another architecture.
const X86Features& x86_features();

/// Zen 3 or Zen 4.
bool is_amd_family_19h();

/// Whether every core, big and little, has Arm's 8-bit dot products.
bool has_neon_dot();

}  // namespace dwell
