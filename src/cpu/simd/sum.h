// Sums of any length in float32. One running sum rounds each term to the last place of the total,
// which over a photograph's pixels loses a percent.
#pragma once

#include "cpu/simd/math.h"

namespace dwell::cpu {
inline namespace DWELL_TARGET {

/// Adds terms plainly in short stretches, and the stretches by Kahan's compensated summation.
class LongSum {
 public:
  DWELL_INLINE void add(V::F term) {
    part_ += term;
    if (++terms_ == kStretch) [[unlikely]]
      carry();
  }
  /// For a term that is itself the sum of a stretch.
  DWELL_INLINE void add_stretch(V::F sum) {
    part_ += sum;
    carry();
  }
  DWELL_INLINE V::F total() const { return total_ + part_; }

 private:
  static constexpr int kStretch = 64;

  /// What the total rounds off begins the next stretch.
  DWELL_INLINE void carry() {
    const V::F next = total_ + part_;
    part_ = abs(next) < __builtin_inff() ? (total_ - next) + part_ : V::F{};
    total_ = next;
    terms_ = 0;
  }

  V::F total_ = {};
  V::F part_ = {};
  int terms_ = 0;
};

}  // namespace DWELL_TARGET
}  // namespace dwell::cpu
