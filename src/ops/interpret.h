#pragma once

#include <functional>
#include <span>
#include <vector>

#include "base/errors.h"
#include "graph/graph.h"

namespace dwell {

/// A copy of `graph` for inputs of these shapes: every shape is static, and every node that
/// depends only on shapes and constants has become a constant, unless it `is_left_to_run`. A Branch
/// with such a condition has become the nodes of the body that it takes. The last inputs have no
/// entry in `input_shapes` but one in `fixed`, and become constants. Throws `InputError` for shapes
/// that the network cannot take, and `UnsupportedError` if a shape depends on an input's values.
Graph specialize(const Graph& graph, std::span<const Shape> input_shapes,
                 std::span<const Tensor> fixed = {});

/// Runs `action` for a node that was valid until it met the inputs, which are thus at fault.
template <class Action>
auto blame_inputs(const Node& node, Action action) {
  try {
    return action();
  } catch (const UnsupportedError&) {
    rethrow_in(node.label());
  } catch (const DeviceError&) {
    rethrow_in(node.label());
  } catch (const CancelledError&) {
    throw;
  } catch (const Error& error) {
    fail<InputError>(node.label(), ": ", error.what());
  }
}

/// Runs the reference implementation of one node of a specialized graph. Throws `InputError` for
/// elements that it cannot take.
std::vector<Tensor> interpret(const Node& node, std::span<const Tensor> inputs);

/// Runs each node's reference implementation, and returns the outputs in order. Shapes may depend
/// on values. The results may share memory with an input, a constant or each other.
std::vector<Tensor> interpret(const Graph& graph, std::span<const Tensor> inputs,
                              const std::function<void()>& after_each_node = {});

}  // namespace dwell
