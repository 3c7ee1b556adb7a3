#include "ops/detect/boxes.h"

#include <cstring>

#include "base/interruption.h"
#include "ops/folding.h"
#include "ops/rules.h"

namespace dwell {
namespace {

using Floats = float __attribute__((vector_size(16)));
using Flags = int32_t __attribute__((vector_size(16)));
constexpr int kFloats = sizeof(Floats) / sizeof(float);

Floats load_floats(const float* from) {
  Floats floats;
  std::memcpy(&floats, from, sizeof floats);
  return floats;
}

/// The length that each of some ranges shares with one.
Floats shared_length(Floats lows, Floats highs, float low, float high) {
  const Floats length = (high < highs ? high : highs) - (lows < low ? low : lows);
  return length < 0 ? 0 : length;
}

}  // namespace

bool KeptBoxes::hides(const Group& group, const Box& box) const {
  const float area = area_of(box);
  Flags hidden = {};
  for (int first = 0; first < kGroup; first += kFloats) {
    const auto end = [&](int index) { return load_floats(&group.ends[index][first]); };
    const Floats shared = shared_length(end(0), end(2), box[0], box[2]) *
                          shared_length(end(1), end(3), box[1], box[3]);
    const Floats united = load_floats(&group.areas[first]) + area - shared;
    hidden |= (shared > 0 ? shared / united : 0) > highest_overlap_;
  }
  return (hidden[0] | hidden[1] | hidden[2] | hidden[3]) != 0;
}

bool KeptBoxes::admit(const Box& box, int64_t cluster) {
  auto& [groups, count] = clusters_[cluster];
  count_folding(kLoopStepCost * static_cast<double>(count));
  comparisons_ += static_cast<double>(count);
  MemoryLimit::check_work(kLoopStepCost * comparisons_);
  constexpr double kComparisonsPerPoll = 1e5;
  if (comparisons_ >= next_poll_) {
    next_poll_ = comparisons_ + kComparisonsPerPoll;
    Interruption::poll();
  }
  if (std::ranges::any_of(groups, [&](const Group& group) { return hides(group, box); })) {
    return false;
  }
  const int64_t place = count++ % kGroup;
  Group& group = place == 0 ? groups.emplace_back() : groups.back();
  const int64_t places = place == 0 ? kGroup : 1;
  for (size_t end = 0; end < box.size(); ++end)
    std::fill_n(&group.ends[end][place], places, box[end]);
  std::fill_n(&group.areas[place], places, area_of(box));
  return true;
}

}  // namespace dwell
