#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "ops/folding.h"
#include "ops/rules.h"

namespace dwell {

/// The low ends of both axes, and then their high ends.
using Box = std::array<float, 4>;

inline float area_of(const Box& box) {
  return std::max(box[2] - box[0], 0.F) * std::max(box[3] - box[1], 0.F);
}

/// Intersection over union.
inline float overlap_of(const Box& a, const Box& b) {
  const float shared = area_of(
      {std::max(a[0], b[0]), std::max(a[1], b[1]), std::min(a[2], b[2]), std::min(a[3], b[3])});
  return shared > 0 ? shared / (area_of(a) + area_of(b) - shared) : 0;
}

/// The boxes that suppression has kept of one list. Over all lists, it holds the comparisons to the
/// limit on a node's work.
class KeptBoxes {
 public:
  explicit KeptBoxes(float highest_overlap) : highest_overlap_(highest_overlap) {}

  void start_list() { boxes_.clear(); }

  /// Keeps the box, unless one that is kept hides it.
  bool admit(const Box& box) {
    count_folding(kLoopStepCost * static_cast<double>(boxes_.size()));
    comparisons_ += static_cast<double>(boxes_.size());
    MemoryLimit::check_work(kLoopStepCost * comparisons_);
    const auto hides = [&](const Box& kept) { return overlap_of(kept, box) > highest_overlap_; };
    if (std::ranges::any_of(boxes_, hides)) return false;
    boxes_.push_back(box);
    return true;
  }

 private:
  float highest_overlap_;
  std::vector<Box> boxes_;
  double comparisons_ = 0;
};

}  // namespace dwell
