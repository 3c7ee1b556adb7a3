// Operators that give elements a new shape, or tell of one.
#pragma once

#include <utility>

#include "ops/op.h"

namespace dwell {

/// Keeps the elements and their order.
struct Reshape final : Op {
  enum class Rule : uint8_t {
    identity,
    target,        ///< input 1 is the shape, where -1 is inferred and 0 copies the input's size
    exact_target,  ///< the same, but 0 is a size
    squeeze,       ///< drops `axes`, or every axis of size 1 if there are none
    unsqueeze,     ///< inserts `axes`, which count in the output
    flatten,       ///< to two axes, split ahead of `axes[0]`
  };

  Rule rule;
  Shape axes;

  explicit Reshape(Rule how, Shape at = {}) : rule(how), axes(std::move(at)) {}
  bool is_sized_by(size_t input) const override { return input > 0; }
  DWELL_OPERATOR(Reshape);
};

/// Output axis i is input axis `order[i]`.
struct Transpose final : Op {
  std::vector<int> order;

  explicit Transpose(std::vector<int> axes) : order(std::move(axes)) {}
  DWELL_OPERATOR(Transpose);
};

/// The permutation that undoes `order`.
template <class Index>
std::vector<Index> inverse(const std::vector<Index>& order) {
  std::vector<Index> result(order.size());
  for (Index place = 0; place < std::ssize(order); ++place) result[order[place]] = place;
  return result;
}

/// The order of axes that transposes each matrix of a stack.
std::vector<int> matrix_transposition(int rank);

/// Whether the node is a Reshape or a Transpose, which keep each element once.
bool is_rearrangement(const Node& node);

/// Broadcasts input 0 with the shape that input 1 holds.
struct Expand final : Op {
  bool is_sized_by(size_t input) const override { return input > 0; }
  DWELL_OPERATOR(Expand);
};

/// The input's shape, as int64.
struct ShapeOf final : Op {
  DWELL_OPERATOR(ShapeOf);
};

}  // namespace dwell
