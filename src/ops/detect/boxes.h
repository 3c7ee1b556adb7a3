#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

namespace dwell {

/// The low ends of both axes, and then their high ends.
using Box = std::array<float, 4>;

inline float area_of(const Box& box) {
  return std::max(box[2] - box[0], 0.F) * std::max(box[3] - box[1], 0.F);
}

/// The boxes that suppression has kept of one list. Over all lists, it holds the comparisons to the
/// limit on a node's work.
class KeptBoxes {
 public:
  /// An overlap is the intersection over the union.
  explicit KeptBoxes(float highest_overlap) : highest_overlap_(highest_overlap) {}

  /// Boxes of different clusters are taken not to overlap.
  void start_list(int64_t clusters = 1) { clusters_.assign(clusters, {}); }

  /// Keeps the box, unless one that is kept hides it.
  bool admit(const Box& box, int64_t cluster = 0);

 private:
  static constexpr int kGroup = 16;
  /// Coordinates side by side, so that the compiler compares several boxes at once. Places that are
  /// not taken yet repeat the first box.
  struct Group {
    std::array<std::array<float, kGroup>, 4> ends;
    std::array<float, kGroup> areas;
  };

  struct Cluster {
    std::vector<Group> groups;
    int64_t count = 0;
  };

  bool hides(const Group& group, const Box& box) const;

  float highest_overlap_;
  std::vector<Cluster> clusters_;
  double comparisons_ = 0;
  double next_poll_ = 0;
};

}  // namespace dwell
