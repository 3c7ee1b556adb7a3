#include "cpu/kernels/selection.h"
#include "cpu/simd/lanes.h"

namespace dwell::cpu {
namespace {

template <bool kAtMost>
const float* skip_scores(const float* next, const float* end, float bound) {
  constexpr int kTogether = 2;
  const auto is_within = [&](auto x) DWELL_LAMBDA { return kAtMost ? x <= bound : x >= bound; };
  if (next == end || !is_within(*next)) return next;
  for (; end - next >= kTogether * V::kLanes; next += kTogether * V::kLanes) {
    V::I all = is_within(V::load(next)) & is_within(V::load(next + V::kLanes));
    fold_lanes(all, [](V::I a, V::I b) DWELL_LAMBDA { return a & b; });
    if (all[0] == 0) break;
  }
  while (next != end && is_within(*next)) ++next;
  return next;
}

}  // namespace

template <>
SelectionRoutines selection_routines<kTarget>() {
  return {skip_scores<true>, skip_scores<false>};
}

}  // namespace dwell::cpu
