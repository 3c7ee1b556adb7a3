// Which nodes can compute some of their channels, in any order, and how.
#pragma once

#include <cstdint>
#include <span>

#include "graph/graph.h"

namespace dwell::passes {

/// Whether the node is a convolution in one group, which takes any order of input channels.
bool mixes_channels(const Node& node);
/// Whether each output channel comes from the same channel of input 0, and from constants.
bool keeps_channels_apart(const Node& node);
/// Adds a node that computes these output channels of `node`. For one that keeps channels apart,
/// `x` holds only those.
Value* add_channels_of(Graph& graph, Node& node, Value* x, std::span<const int64_t> channels);

}  // namespace dwell::passes
