// Transcendental functions on vectors, to a relative error of about 1e-6 where the argument is
// below 16 in magnitude, but for GELU's tail. They keep a NaN, and reach their limits at the
// infinities.
#pragma once

#include "cpu/simd/vector.h"

namespace dwell::cpu {
inline namespace DWELL_TARGET {

inline constexpr float kLog2OfE = 1.44269504F;

DWELL_INLINE V::F abs(V::F x) { return V::as_floats(V::as_integers(x) & INT32_MAX); }

DWELL_INLINE V::I is_nan(V::F x) { return x != x; }  // NOLINT(misc-redundant-expression)

/// `magnitude`, which is not negative, with the sign of `x`.
DWELL_INLINE V::F with_sign_of(V::F x, V::F magnitude) {
  return V::as_floats(V::as_integers(magnitude) | (V::as_integers(x) & INT32_MIN));
}

/// Half to even.
DWELL_INLINE V::F nearest_whole(V::F x) {
#ifdef __AVX512F__
  return DWELL_X86(roundscale_ps)(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
#else
  // From here on a float has no fraction.
  constexpr float kWhole = 0x1p23F;
  return abs(x) < kWhole ? with_sign_of(x, abs(x) + kWhole - kWhole) : x;
#endif
}

/// 2^n for n from -126 to 127. The next n on each side give 0 and infinity.
DWELL_INLINE V::F power_of_two(V::I n) { return V::as_floats(((n + 127) & 255) << 23); }

/// With `kReproducible`, these give the same bits on every target. `cpu_exp2` and its users in
/// gpu/cl/prelude.cl repeat some of them.
template <bool kReproducible>
struct Math {
  /// The coefficients start with the constant term.
  template <class... Higher>
  DWELL_INLINE static V::F polynomial(V::F x, float lowest, Higher... higher) {
    if constexpr (sizeof...(higher) == 0) {
      return V::splat(lowest);
    } else {
      return V::fma<kReproducible>(polynomial(x, higher...), x, V::splat(lowest));
    }
  }

  /// 2^x for x from 0 to 1. A minimax fit that is exact at 0.
  DWELL_INLINE static V::F exp2_of_fraction(V::F x) {
    const auto with = [x](auto... coefficients) DWELL_LAMBDA {
#ifdef DWELL_EMULATES_FMA
      if constexpr (kReproducible) return emulated_polynomial(x, {coefficients...});
#endif
      return polynomial(x, coefficients...);
    };
    return with(1.F, 0.69315131F, 0.24016445F, 0.055799913F, 0.0090170304F, 0.0018671301F);
  }

  /// 2^(x + kShift). A result that would be subnormal may be 0.
  template <int kShift = 0>
  DWELL_INLINE static V::F exp2(V::F x) {
#if DWELL_BITS == 512
    // The single instruction rounds the difference down, which no other target can.
    const V::F fraction = kReproducible
                              ? x - V::floor(x)
                              : _mm512_reduce_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
    return _mm512_scalef_ps(exp2_of_fraction(fraction) * static_cast<float>(1 << kShift), x);
#else
    x = V::clamp(x, V::splat(-126.75F - kShift), V::splat(128.F - kShift));
    if constexpr (kReproducible) {
      const V::F below = V::floor(x);
      return exp2_of_fraction(x - below) * power_of_two(V::round_number(below) + kShift);
    }
    const V::I whole = V::round(x - 0.5F);
    return exp2_of_fraction(x - V::to_float(whole)) * power_of_two(whole + kShift);
#endif
  }

  /// To a few last places for any x, and down to the least subnormal.
  DWELL_INLINE static V::F exp(V::F x) {
    // The first part of ln 2 is so short that its product is exact.
    constexpr float kLn2High = 0.693359375F;
    constexpr float kLn2Low = -2.12194440e-4F;
    x = V::clamp(x, V::splat(-105.F), V::splat(89.F));
    const V::I whole = V::round(x * kLog2OfE - 0.5F);
    const V::F rest = (x - V::to_float(whole) * kLn2High) - V::to_float(whole) * kLn2Low;
    return exp2_of_fraction(rest * kLog2OfE) * power_of_two(whole >> 1) *
           power_of_two(whole - (whole >> 1));
  }

  // The divider works beside the polynomial, so it costs less than refining a reciprocal.
  DWELL_INLINE static V::F sigmoid(V::F x) { return 1.F / (1.F + exp2(x * -kLog2OfE)); }
  DWELL_INLINE static V::F silu(V::F x) { return x / (1.F + exp2(x * -kLog2OfE)); }

  /// max(x, 0) + log(1 + t) for t = exp(-|x|). The logarithm is 2 atanh(t / (2 + t)), whose series
  /// keeps the digits of a small t.
  DWELL_INLINE static V::F softplus(V::F x) {
    const V::F t = exp(-abs(x));
    const V::F ratio = 1.F / (1.F + 0.5F * t);
    const V::F s = 0.5F * t * ratio;
    const V::F series =
        polynomial(s * s, 1.F, 1 / 3.F, 1 / 5.F, 1 / 7.F, 1 / 9.F, 1 / 11.F, 1 / 13.F);
    return V::at_least(x, V::F{}) + t * ratio * series;
  }

  /// For x = m 2^e with m near 1, the logarithm is e ln 2 + 2 atanh((m - 1) / (m + 1)).
  DWELL_INLINE static V::F log(V::F x) {
    constexpr int32_t kBitsOfHalfRoot = 0x3f3504f3;
    const V::I is_subnormal = x < 0x1p-126F;
    const V::I bits = V::as_integers(is_subnormal ? x * 0x1p23F : x);
    const V::I exponent = (bits - kBitsOfHalfRoot) >> 23;
    const V::F m = V::as_floats(bits - (exponent << 23));
    const V::F s = (m - 1.F) / (m + 1.F);
    const V::F rest = s * polynomial(s * s, 2.F, 2 / 3.F, 2 / 5.F, 2 / 7.F, 2 / 9.F);
    const V::F result = V::fma<kReproducible>(V::to_float(exponent - (is_subnormal & 23)),
                                              V::splat(0.69314718F), rest);
    const V::F infinity = V::splat(__builtin_inff());
    const V::F edge = x == 0 ? -infinity : x > 0 ? infinity : V::splat(__builtin_nanf(""));
    return ((x > 0) & (x < infinity)) ? result : edge;
  }

  // Near zero the general forms of these three cancel, so their series take over.
  DWELL_INLINE static V::F expm1(V::F x) {
    const V::F series =
        x * polynomial(x, 1.F, 1 / 2.F, 1 / 6.F, 1 / 24.F, 1 / 120.F, 1 / 720.F, 1 / 5040.F);
    return abs(x) < 0.35F ? series : exp(x) - 1.F;
  }

  DWELL_INLINE static V::F tanh(V::F x) {
    const V::F series = x * polynomial(x * x, 1.F, -1 / 3.F, 2 / 15.F, -17 / 315.F, 62 / 2835.F);
    const V::F general = 1.F - 2.F / (1.F + exp2(abs(x) * (2 * kLog2OfE)));
    return abs(x) < 0.35F ? series : with_sign_of(x, general);
  }

  /// Formula 7.1.26 of Abramowitz and Stegun.
  DWELL_INLINE static V::F erf(V::F x) {
    const V::F series =
        x * 1.12837917F *
        polynomial(x * x, 1.F, -1 / 3.F, 1 / 10.F, -1 / 42.F, 1 / 216.F, -1 / 1320.F);
    const V::F t = 1.F / (1.F + 0.3275911F * abs(x));
    const V::F tail =
        t * polynomial(t, 0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F);
    return abs(x) < 0.5F ? series : with_sign_of(x, 1.F - tail * exp2(x * x * -kLog2OfE));
  }

  /// The normal distribution's tail is 2 to the power of a minimax fit, to an absolute error of
  /// 2e-8 in the result. That is less than 1 + erf leaves of it.
  DWELL_INLINE static V::F gelu(V::F x) {
    const V::F power =
        exp2(polynomial(abs(x), -1.F, -1.15110698F, -0.459189024F, -0.0525623451F, 0.00716727901F,
                        -0.000221173552F, -0.000149778683F, 3.1458196e-05F, -2.15602885e-06F));
    // The other targets give no subnormal power.
    const V::I vanishes = kReproducible && V::kLanes == 16 ? power < 0x1p-126F : V::I{};
    const V::F tail = vanishes ? V::F{} : power;
    return x * (x < 0 ? tail : 1.F - tail);
  }
};

}  // namespace DWELL_TARGET
}  // namespace dwell::cpu
