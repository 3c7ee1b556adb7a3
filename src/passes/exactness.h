// Where the last bit matters. A rewrite by the rules of real numbers changes a result's last bits.
// That is harmless, unless a comparison or a rounding decides on a value that the file computes
// exactly, or a large offset later cancels all the other bits.
#pragma once

#include <unordered_set>

#include "graph/graph.h"

namespace dwell::passes {

/// The nodes that must keep the file's own operations: those that decide, add a large offset, hold
/// a constant near float32's lower end or filter with whole numbers, and all that leads up to them.
/// The search ends with a layer that leaves no value exact, such as a trained convolution.
std::unordered_set<const Node*> find_exact_nodes(const Graph& graph);

}  // namespace dwell::passes
