// A plan needs every shape beforehand, but some follow only from values: how many boxes pass
// suppression, or the bounds that a caller gives a Slice. So a graph is cut into regions, which run
// one after another and pass tensors through numbered slots. Within a region, all shapes follow
// from those of its inputs, so it is planned and cached as a whole model is. Most models are one
// region.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "graph/graph.h"

namespace dwell {

struct RegionSequence;

struct Region {
  /// The one node of a region that no plan can hold: a Branch, a Loop, or a search whose result has
  /// as many elements as it finds. Null for a region that is planned.
  const Node* unplanned = nullptr;
  Graph graph;
  /// The slots of the graph's inputs, or of all the inputs of the `unplanned` node.
  std::vector<size_t> inputs;
  std::vector<size_t> outputs;
  /// The slots that nothing needs afterwards.
  std::vector<size_t> last_uses;
  /// So many of the last inputs decide sizes by their elements, for which each plan is made.
  size_t fixed_inputs = 0;
  /// Those of a Branch or a Loop.
  std::vector<RegionSequence> bodies;
  bool splits_by_image = false;
  /// Whether it holds a convolution or another layer with weights.
  bool has_layers = false;
};

struct RegionSequence {
  /// The graph's inputs take the first slots.
  size_t slot_count = 0;
  std::vector<std::pair<size_t, Tensor>> constants;
  std::vector<Region> regions;
  std::vector<size_t> outputs;
  /// Whether one region has just the inputs and outputs of the whole, so that no slot is needed.
  bool is_direct = false;
};

RegionSequence cut_into_regions(const Graph& graph);

}  // namespace dwell
