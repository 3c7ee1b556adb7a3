#include "ops/known.h"

#include <algorithm>
#include <unordered_set>

#include "graph/tensors.h"
#include "ops/shape/reshape.h"

namespace dwell {

std::optional<Shape> known_integers(const Value& value) {
  if (is_float(value.dtype)) return std::nullopt;
  if (value.constant) return to_vector<int64_t>(*value.constant);
  return value.elements;
}

std::optional<Shape> known_indices(const Value& value, int64_t size) {
  std::optional<Shape> indices = known_integers(value);
  if (!indices) return std::nullopt;
  for (int64_t& index : *indices) {
    if (index < -size || index >= size) return std::nullopt;
    if (index < 0) index += size;
  }
  return indices;
}

std::optional<float> known_scalar(const Value& value) {
  if (value.dtype != DType::f32 || !value.constant || value.constant->size() != 1) {
    return std::nullopt;
  }
  return value.constant->elements<float>()[0];
}

std::vector<const Node*> varying_nodes(const Graph& graph) {
  std::unordered_set<const Value*> varying(graph.inputs().begin(), graph.inputs().end());
  const auto varies = [&](const Value* value) { return varying.contains(value); };
  std::vector<const Node*> nodes;
  for (const Node& node : graph.nodes()) {
    if (node.as<ShapeOf>() != nullptr || std::ranges::none_of(node.inputs, varies)) continue;
    varying.insert(node.outputs.begin(), node.outputs.end());
    nodes.push_back(&node);
  }
  return nodes;
}

}  // namespace dwell
