// Decides in which order of regions each node can run. Nodes whose sizes follow from shapes have
// even levels. A node that is sized by the elements of a tensor ends a region: it gets the next odd
// level, and what reads it the level after that. So the layers behind it are planned by their
// shapes alone, and the same plan serves whatever values led to them.
#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "graph/graph.h"

namespace dwell {

class Levels {
 public:
  /// `from_shapes` has an entry for each input.
  Levels(const Graph& graph, const std::vector<bool>& from_shapes);

  int of(const Node& node) const { return levels_.at(&node); }
  int highest() const { return highest_; }
  /// Whether only running tells the node's sizes, so that it is a region of its own.
  bool is_unplanned(const Node& node) const { return unplanned_.contains(&node); }
  /// Whether the value's elements follow from shapes and constants, so that planning computes them.
  bool follows_from_shapes(const Value* value) const;
  /// The same for each input of a body of `node`.
  std::vector<bool> inputs_of_bodies(const Node& node) const;

 private:
  void add(const Node& node);
  bool add_if_inlined(const Node& branch);

  std::unordered_map<const Node*, int> levels_;
  std::unordered_set<const Node*> unplanned_;
  std::unordered_set<const Value*> from_shapes_;
  int highest_ = 0;
};

}  // namespace dwell
