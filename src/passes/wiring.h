#pragma once

#include <memory>
#include <vector>

#include "graph/graph.h"

namespace dwell::passes {

/// A record of a graph's operators and of what each reads, which tells whether a pass has changed
/// it. It holds until the graph is swept.
class Wiring {
 public:
  explicit Wiring(const Graph& graph);
  bool matches(const Graph& graph) const;

 private:
  /// Alive, so that no new operator gets the address of one that a pass has dropped.
  std::vector<std::shared_ptr<const Op>> ops_;
  std::vector<const void*> addresses_;
};

}  // namespace dwell::passes
