// Which elements a tensor of indices addresses, for the gathers and for Scatter.
#pragma once

#include <optional>
#include <span>

#include "graph/graph.h"

namespace dwell {

/// Some rows of x, seen as a matrix whose rows have this length.
struct AddressedRows {
  Shape indices;
  int64_t length = 1;
};

AddressedRows rows_of_elements(const Shape& shape, const Tensor& indices, int64_t axis);

AddressedRows rows_of_tuples(std::span<const int64_t> shape, const Tensor& indices,
                             int64_t batch_axes);

/// The shape of what the indices address: by elements along an axis, or else by tuples.
std::optional<Shape> addressed_shape(const Node& node, std::optional<int64_t> axis,
                                     int64_t batch_axes = 0);

}  // namespace dwell
