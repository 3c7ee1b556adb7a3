#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "graph/graph.h"

namespace dwell {

/// An operator that runs other graphs, its *bodies*. The last inputs of the node are values that
/// the bodies *capture*, and are the last inputs of each body.
struct ControlFlow : Op {
  std::vector<std::shared_ptr<const Graph>> bodies;

  virtual size_t captured_count() const = 0;
  virtual std::shared_ptr<ControlFlow> copy() const = 0;

  bool is_sized_by(size_t /*input*/) const final { return true; }
  bool is_sized_by_running() const final { return true; }
};

/// Whether a condition, which must have one element, is not zero.
bool holds(const Tensor& condition);
/// The shape that fits both values, with a new symbol for each size that is not fixed and equal.
std::optional<Shape> either_shape(const Value& a, const Value& b);

}  // namespace dwell
