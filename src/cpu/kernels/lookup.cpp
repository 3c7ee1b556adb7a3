#include "cpu/kernels/lookup.h"

#include "ops/math/elementwise.h"

namespace dwell::cpu {
namespace {

class LookupMap final : public Map {
 public:
  LookupMap(LookupRoutine routine, const Lookup& lookup) : routine_(routine), table_(lookup.table) {
    operands = {{.input = 0}};
  }

  void apply(const Panel& panel) const override { routine_(table_.data(), panel); }

 private:
  LookupRoutine routine_;
  std::array<uint8_t, 256> table_;
};

class LookupFamily final : public MapFamily {
 public:
  /// `instructions` is for one vector.
  LookupFamily(Target target, LookupRoutine routine, double instructions)
      : facts_(facts_of(target)), routine_(routine), instructions_(instructions) {}

  std::optional<std::string> refusal(const Node& node) const override {
    if (node.as<Lookup>() == nullptr) return kOtherOperator;
    return {};
  }

  double cost(const Node& /*node*/, int64_t elements) const override {
    const int64_t vectors = ceil_div(elements, int64_t{4} * facts_.lanes);
    return instructions_ * facts_.cycles * static_cast<double>(vectors);
  }

  std::unique_ptr<const Map> make_map(const Node& node) const override {
    return std::make_unique<LookupMap>(routine_, *node.as<Lookup>());
  }

 private:
  TargetFacts facts_;
  LookupRoutine routine_;
  double instructions_;
};

}  // namespace

void add_lookup_kernels(KernelList& kernels, const TargetSet& targets) {
  targets.for_each_simd([&]<Target kTarget>() {
    const auto add = [&](const char* name, LookupRoutine routine, double instructions) {
      add_map_kernels(kernels, name, kTarget,
                      std::make_shared<LookupFamily>(kTarget, routine, instructions),
                      copy_routines<kTarget>());
    };
    const LookupRoutines routines = lookup_routines<kTarget>();
    add("lookup", routines.plain, kTarget == Target::avx512 || kTarget == Target::neon ? 10 : 24);
    // Tying VBMI to VNNI lets DWELL_MAX_ISA turn it off.
    if (routines.vbmi != nullptr && targets.has(Target::avx512vnni)) {
      add("lookup_vbmi", routines.vbmi, 4);
    }
  });
}

}  // namespace dwell::cpu
