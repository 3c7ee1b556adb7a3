#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"

namespace dwell {

/// A copy of `graph` for inputs of these shapes: every shape is static, and every node that
/// depends only on shapes and constants has become a constant, unless it `is_left_to_run`. Throws
/// `InputError` for shapes that the network cannot take, and `UnsupportedError` if a shape depends
/// on an input's values.
Graph specialize(const Graph& graph, std::span<const Shape> input_shapes);

/// Runs the reference implementation of one node of a specialized graph. Throws `InputError` for
/// elements that it cannot take.
std::vector<Tensor> interpret(const Node& node, std::span<const Tensor> inputs);

/// Runs each node's reference implementation, and returns the outputs in order. Shapes may depend
/// on values. If `seconds` is not empty, it receives the time of each node. The results may share
/// memory with an input, a constant or each other.
std::vector<Tensor> interpret(const Graph& graph, std::span<const Tensor> inputs,
                              std::span<double> seconds = {});

}  // namespace dwell
