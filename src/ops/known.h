// What a graph tells of a value before it runs.
#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"

namespace dwell {

/// The operator that computes `value`, if it is a `Kind`.
template <class Kind>
const Kind* made_by(const Value* value) {
  return value->producer != nullptr ? value->producer->as<Kind>() : nullptr;
}

/// The elements of an integer constant, or those inferred from shapes. Some may be free.
std::optional<Shape> known_integers(const Value& value);
/// Known indices into an axis of `size`, none negative. Nothing if one is out of range.
std::optional<Shape> known_indices(const Value& value, int64_t size);
/// The element of a float32 constant that has exactly one.
std::optional<float> known_scalar(const Value& value);

/// The nodes whose results depend on the elements of an input, in order.
std::vector<const Node*> varying_nodes(const Graph& graph);

}  // namespace dwell
