#include "ops/shape/addressing.h"

#include "graph/tensors.h"
#include "ops/rules.h"

namespace dwell {

AddressedRows rows_of_elements(const Shape& shape, const Tensor& indices, int64_t axis) {
  const int along = normalize_axis(axis, shape.size());
  const Shape pitches = dense_pitches(shape);
  AddressedRows rows{.indices = to_vector<int64_t>(indices)};
  for (int64_t position = 0; int64_t & index : rows.indices) {
    index = normalize_index(index, shape[along]) * pitches[along];
    int64_t rest = position++;
    for (int other = static_cast<int>(shape.size()); other-- > 0;) {
      if (other != along) index += rest % indices.shape()[other] * pitches[other];
      rest /= indices.shape()[other];
    }
  }
  return rows;
}

AddressedRows rows_of_tuples(std::span<const int64_t> shape, const Tensor& indices,
                             int64_t batch_axes) {
  const int64_t length = indices.shape().back();
  const Shape coordinates = to_vector<int64_t>(indices);
  const int64_t tuples = std::ssize(coordinates) / length;
  const int64_t batches = element_count(shape.first(batch_axes));
  AddressedRows rows{.length = element_count(shape.subspan(batch_axes + length))};
  for (int64_t tuple = 0; tuple < tuples; ++tuple) {
    int64_t& row = rows.indices.emplace_back(tuple / (tuples / batches));
    for (int64_t axis = 0; axis < length; ++axis) {
      const int64_t size = shape[batch_axes + axis];
      row = row * size + normalize_index(coordinates[tuple * length + axis], size);
    }
  }
  return rows;
}

std::optional<Shape> addressed_shape(const Node& node, std::optional<int64_t> axis,
                                     int64_t batch_axes) {
  const Value& x = *node.input(0);
  const Value& indices = *node.input(1);
  require(!is_float(indices.dtype), "the indices must be integers, not ", name_of(indices.dtype));
  if (!x.has_shape || !indices.has_shape) return axis ? shape_of(indices) : std::nullopt;
  const auto check = [&](bool fits) {
    if (!fits) fail("indices of ", to_string(indices.shape), " do not fit ", to_string(x.shape));
  };
  if (axis) {
    check(indices.rank() == x.rank());
    const int along = normalize_axis(*axis, x.shape.size());
    for (int other = 0; other < x.rank(); ++other) {
      const int64_t size = x.shape[other];
      check(other == along || is_free(size) || indices.shape[other] <= size);
    }
    return indices.shape;
  }
  check(batch_axes >= 0 && batch_axes < indices.rank());
  const int64_t length = indices.shape.back();
  if (is_free(length)) return std::nullopt;
  check(length > 0 && batch_axes + length <= x.rank());
  check(
      std::equal(x.shape.begin(), x.shape.begin() + batch_axes, indices.shape.begin(), may_equal));
  Shape shape(indices.shape.begin(), indices.shape.end() - 1);
  shape.insert(shape.end(), x.shape.begin() + batch_axes + length, x.shape.end());
  return shape;
}

}  // namespace dwell
