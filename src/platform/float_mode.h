#pragma once

#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace dwell {

enum class Subnormals : uint8_t { kept, flushed };

/// While it lives, this thread rounds to nearest, traps nothing, and treats subnormals as told.
class FloatMode {
 public:
  explicit FloatMode(Subnormals subnormals)
      : saved_(control()), wanted_(subnormals == Subnormals::kept ? kKeeping : kFlushing) {
    if (changes()) set_control(wanted_);
  }
  ~FloatMode() {
    if (changes()) set_control(saved_);
  }
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;

  static Subnormals current() {
    return (control() & ~kStatus) == kFlushing ? Subnormals::flushed : Subnormals::kept;
  }

 private:
#ifdef __x86_64__
  static constexpr uint64_t kSubnormalsAreZero = 0x40;
  static constexpr uint64_t kStatus = _MM_EXCEPT_MASK;
  static constexpr uint64_t kKeeping = _MM_MASK_MASK;
  static constexpr uint64_t kFlushing = kKeeping | _MM_FLUSH_ZERO_ON | kSubnormalsAreZero;
  static uint64_t control() { return _mm_getcsr(); }
  static void set_control(uint64_t bits) { _mm_setcsr(static_cast<unsigned>(bits)); }
#elif defined(__aarch64__)
  static constexpr uint64_t kStatus = 0;
  static constexpr uint64_t kKeeping = 0;
  /// FPCR.FZ covers operands and results.
  static constexpr uint64_t kFlushing = 1 << 24;
  static uint64_t control() {
    uint64_t bits = 0;
    asm volatile("mrs %0, fpcr" : "=r"(bits));
    return bits;
  }
  static void set_control(uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits) : "memory"); }
#else
  static constexpr uint64_t kStatus = 0;
  static constexpr uint64_t kKeeping = 0;
  static constexpr uint64_t kFlushing = 0;
  static uint64_t control() { return 0; }
  static void set_control(uint64_t /*bits*/) {}
#endif

  /// Writing the register drains the pipeline.
  bool changes() const { return (saved_ & ~kStatus) != wanted_; }

  uint64_t saved_;
  uint64_t wanted_;
};

}  // namespace dwell
