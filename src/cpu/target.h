// A target is an instruction set with a vector width. Inner loops ("routines") are written once
// over the vector layer and compiled for each target; everything around them is compiled once, and
// reaches them through a table of function pointers. cmake/targets.cmake lists the targets.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <string_view>

#include "cpu/target_rows.h"

namespace dwell::cpu {

#define DWELL_TARGET_NAME(name, ...) name,
enum class Target : uint8_t { DWELL_TARGETS(DWELL_TARGET_NAME) };

/// The kinds of source file that are compiled for each target. None for another architecture's.
#define DWELL_TARGET_KINDS(name, lanes, product, cycles, kinds, ...) std::string_view(kinds),
inline constexpr std::array kTargetKinds = {DWELL_TARGETS(DWELL_TARGET_KINDS)};

enum class SourceKind : uint8_t { simd, dot, half, bf16, tile };

constexpr bool is_compiled_for(size_t target, SourceKind kind) {
  constexpr std::array kNames = {"simd", "dot", "half", "bf16", "tile"};
  return kTargetKinds.at(target).find(kNames.at(static_cast<size_t>(kind))) !=
         std::string_view::npos;
}

/// How a target multiplies unsigned 8-bit inputs by signed weights.
enum class ByteProduct : uint8_t {
  pairs,          ///< widened to 16 bits, two to a lane
  mixed_dot,      ///< as they are, four to a lane
  widening,       ///< widened to 16 bits, one to a lane and instruction
  same_sign_dot,  ///< four to a lane, both signed or both unsigned
};

struct TargetFacts {
  std::string_view name;
  /// 32-bit lanes in a vector.
  int lanes;
  ByteProduct byte_product;
  /// What one vector instruction costs in the estimates.
  double cycles;

  /// The 8-bit products that one step adds into a lane.
  int dot_depth() const {
    return byte_product == ByteProduct::pairs || byte_product == ByteProduct::widening ? 2 : 4;
  }
  /// What adding a pair of 16-bit products into each lane costs, where one instruction costs 1.
  double pair_cost() const {
    // Without a dot product it takes two instructions, which on x86 use different ports.
    if (byte_product == ByteProduct::pairs) return 1.3;
    return byte_product == ByteProduct::widening ? 2 : 1;
  }
  /// What a routine takes off each input to make it signed. The packed bias makes up for it.
  int64_t input_offset() const { return byte_product == ByteProduct::same_sign_dot ? 128 : 0; }
};

const TargetFacts& facts_of(Target target);

class TargetSet {
 public:
  /// What this processor runs, held to DWELL_MAX_ISA. Throws `DeviceError` for an unknown name.
  static TargetSet detect();

  /// Without the targets of four lanes, where a later one does all that they do and is no slower.
  TargetSet fastest() const;
  /// With one more, if the processor runs it.
  TargetSet with(Target target) const;

  bool has(Target target) const { return members_[static_cast<size_t>(target)]; }
  /// The name of the best instruction set, as DWELL_MAX_ISA spells it.
  std::string_view isa() const;

  /// Calls `visitor.template operator()<target>()` for each member that NAME.simd.cpp serves,
  /// narrowest first.
  template <class Visitor>
  void for_each_simd(Visitor visitor) const {
    visit<SourceKind::simd>(visitor);
  }
  /// The same for NAME.dot.cpp.
  template <class Visitor>
  void for_each_dot(Visitor visitor) const {
    visit<SourceKind::dot>(visitor);
  }
  /// The same for NAME.half.cpp.
  template <class Visitor>
  void for_each_half(Visitor visitor) const {
    visit<SourceKind::half>(visitor);
  }
  /// The same for NAME.bf16.cpp.
  template <class Visitor>
  void for_each_bf16(Visitor visitor) const {
    visit<SourceKind::bf16>(visitor);
  }
  /// The same for NAME.tile.cpp.
  template <class Visitor>
  void for_each_tile(Visitor visitor) const {
    visit<SourceKind::tile>(visitor);
  }

 private:
  template <SourceKind kKind, size_t kIndex = 0, class Visitor>
  void visit(Visitor& visitor) const {
    if constexpr (is_compiled_for(kIndex, kKind)) {
      if (members_[kIndex]) visitor.template operator()<static_cast<Target>(kIndex)>();
    }
    if constexpr (kIndex + 1 < kTargetKinds.size()) visit<kKind, kIndex + 1>(visitor);
  }

  std::bitset<kTargetKinds.size()> members_;
};

}  // namespace dwell::cpu
