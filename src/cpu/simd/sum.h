// Sums of any length in float32. One running sum rounds each term to the last place of the total,
// which over a photograph's pixels loses a percent.
#pragma once

#include <bit>

#include "cpu/simd/math.h"

namespace dwell::cpu {
inline namespace DWELL_TARGET {

/// The terms that are added plainly.
inline constexpr int kSumStretch = 64;

/// Adds a stretch's sum to the total. What that rounds off begins the next stretch.
DWELL_INLINE void carry_into(V::F& total, V::F& part) {
  const V::F next = total + part;
  part = abs(next) < __builtin_inff() ? (total - next) + part : V::F{};
  total = next;
}

/// Adds terms plainly in short stretches, and the stretches by Kahan's compensated summation.
class LongSum {
 public:
  DWELL_INLINE void add(V::F term) {
    part_ += term;
    if (++terms_ == kSumStretch) [[unlikely]]
      carry();
  }
  /// For a term that is itself the sum of a stretch.
  DWELL_INLINE void add_stretch(V::F sum) {
    part_ += sum;
    carry();
  }
  DWELL_INLINE V::F total() const { return total_ + part_; }

 private:
  DWELL_INLINE void carry() {
    carry_into(total_, part_);
    terms_ = 0;
  }

  V::F total_ = {};
  V::F part_ = {};
  int terms_ = 0;
};

/// `kParts` long sums that take the terms in turn, and at last fold in halves, as `fold_lanes`
/// does.
template <int kParts>
class InterleavedSum {
 public:
  DWELL_INLINE void add(V::F term) {
    if (terms_ == kSumStretch * kParts) [[unlikely]] {
      unroll<kParts>([&](int part) DWELL_LAMBDA { carry_into(totals_[part], parts_[part]); });
      terms_ = 0;
    }
    if constexpr (kRotates) {
      const V::F sum = parts_[0] + term;
      unroll<kParts - 1>([&](int part) DWELL_LAMBDA { parts_[part] = parts_[part + 1]; });
      parts_[kParts - 1] = sum;
    } else {
      parts_[terms_ % kParts] += term;
    }
    ++terms_;
  }

  DWELL_INLINE V::F total() {
    while (kRotates && terms_ % kParts != 0) add(V::F{});
    V::F sums[kParts];
    unroll<kParts>([&](int part) DWELL_LAMBDA { sums[part] = totals_[part] + parts_[part]; });
    unroll<kParts - 1>([&](auto index) DWELL_LAMBDA {
      constexpr unsigned kLast = kParts - 1 - index;
      constexpr unsigned kHalf = std::bit_floor(kLast);
      sums[kLast - kHalf] += sums[kLast];
    });
    return sums[0];
  }

 private:
  /// A few parts stay in registers if none is chosen by an index.
  static constexpr bool kRotates = kParts <= 4;

  V::F totals_[kParts] = {};
  V::F parts_[kParts] = {};
  unsigned terms_ = 0;
};

/// A reproducible sum has as many parts as the widest vector has lanes, so its order is the same on
/// every target, and the same whether a vector holds neighbouring terms or those of several sums.
inline constexpr int kReproducibleParts = 16;
using ReproducibleSumAlong = InterleavedSum<kReproducibleParts / V::kLanes>;
using ReproducibleSumAcross = InterleavedSum<kReproducibleParts>;

}  // namespace DWELL_TARGET
}  // namespace dwell::cpu
