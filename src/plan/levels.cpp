#include "plan/levels.h"

#include <algorithm>

#include "ops/control/branch.h"
#include "ops/shape/reshape.h"

namespace dwell {

Levels::Levels(const Graph& graph, const std::vector<bool>& from_shapes) {
  for (size_t index = 0; const Value* input : graph.inputs()) {
    if (from_shapes[index++]) from_shapes_.insert(input);
  }
  for (const Node& node : graph.nodes()) add(node);
}

bool Levels::follows_from_shapes(const Value* value) const {
  return value == nullptr || value->constant || from_shapes_.contains(value);
}

std::vector<bool> Levels::inputs_of_bodies(const Node& node) const {
  const ControlFlow& op = *node.as<ControlFlow>();
  std::vector<bool> from_shapes(op.bodies[0]->inputs().size() - op.captured_count());
  for (const Value* input : std::span(node.inputs).last(op.captured_count())) {
    from_shapes.push_back(follows_from_shapes(input));
  }
  return from_shapes;
}

void Levels::add(const Node& node) {
  int level = 0;
  bool varies = false;
  bool is_sized_by_values = false;
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    const Value* input = node.inputs[index];
    if (input != nullptr && input->producer != nullptr) {
      level = std::max(level, static_cast<int>(round_up(of(*input->producer), 2)));
    }
    if (follows_from_shapes(input)) continue;
    varies = true;
    is_sized_by_values |= node.op->is_sized_by(index);
  }
  if (node.as<ControlFlow>() != nullptr) {
    is_sized_by_values = node.as<Branch>() == nullptr || !add_if_inlined(node);
  } else if (!varies || node.as<ShapeOf>() != nullptr) {
    from_shapes_.insert(node.outputs.begin(), node.outputs.end());
  }
  if (is_sized_by_values) ++level;
  if (is_sized_by_values && node.op->is_sized_by_running()) unplanned_.insert(&node);
  levels_[&node] = level;
  highest_ = std::max(highest_, level);
}

/// Planning puts a body in the Branch's place, if it knows which, and either would fit one region.
bool Levels::add_if_inlined(const Node& branch) {
  if (!follows_from_shapes(branch.inputs[0])) return false;
  std::vector<bool> from_shapes(branch.outputs.size(), true);
  for (const auto& body : branch.as<Branch>()->bodies) {
    const Levels inner(*body, inputs_of_bodies(branch));
    if (inner.highest_ > 0) return false;
    for (size_t index = 0; index < from_shapes.size(); ++index) {
      if (!inner.follows_from_shapes(body->outputs()[index].value)) from_shapes[index] = false;
    }
  }
  for (size_t index = 0; const Value* output : branch.outputs) {
    if (from_shapes[index++]) from_shapes_.insert(output);
  }
  return true;
}

}  // namespace dwell
