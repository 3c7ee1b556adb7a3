#include "ops/shape/scatter.h"

#include <array>

#include "graph/tensors.h"
#include "ops/copy.h"
#include "ops/math/cast.h"
#include "ops/rules.h"

namespace dwell {
namespace {

/// Some rows of x, seen as a matrix whose rows have this length.
struct Rows {
  Shape indices;
  int64_t length = 1;
};

Rows rows_of_elements(const Shape& shape, const Tensor& indices, int64_t axis) {
  const int along = normalize_axis(axis, shape.size());
  const Shape pitches = dense_pitches(shape);
  Rows rows{.indices = to_vector<int64_t>(indices)};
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

Rows rows_of_tuples(std::span<const int64_t> shape, const Tensor& indices, int64_t batch_axes) {
  const int64_t length = indices.shape().back();
  const Shape coordinates = to_vector<int64_t>(indices);
  const int64_t tuples = std::ssize(coordinates) / length;
  const int64_t batches = element_count(shape.first(batch_axes));
  Rows rows{.length = element_count(shape.subspan(batch_axes + length))};
  for (int64_t tuple = 0; tuple < tuples; ++tuple) {
    int64_t& row = rows.indices.emplace_back(tuple / (tuples / batches));
    for (int64_t axis = 0; axis < length; ++axis) {
      const int64_t size = shape[batch_axes + axis];
      row = row * size + normalize_index(coordinates[tuple * length + axis], size);
    }
  }
  return rows;
}

Tensor gather(const Tensor& x, const Rows& rows, const Shape& shape) {
  if (element_count(shape) == 0) return {x.dtype(), shape};
  const int64_t count = element_count(x.shape()) / rows.length;
  return take(x.reshaped({count, rows.length}), 0, rows.indices).reshaped(shape);
}

/// The shape of what the indices address: by elements along an axis, or else by tuples.
std::optional<Shape> addressed_shape(const Node& node, std::optional<int64_t> axis,
                                     int64_t batch_axes = 0) {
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

template <class T>
T merged(Scatter::Merge merge, T old, T update) {
  switch (merge) {
    case Scatter::Merge::add: return static_cast<T>(Wrapping<T>(old) + Wrapping<T>(update));
    case Scatter::Merge::mul: return static_cast<T>(Wrapping<T>(old) * Wrapping<T>(update));
    case Scatter::Merge::min: return std::min(old, update);
    case Scatter::Merge::max: return std::max(old, update);
    case Scatter::Merge::replace: break;
  }
  return update;
}

template <class T>
Tensor scatter(Scatter::Merge merge, std::span<const Tensor> inputs, const Rows& rows) {
  Tensor y = duplicate(cast(inputs[0], dtype_of<T>()));
  const Tensor updates = cast(inputs[2], dtype_of<T>());
  const T* update = updates.elements<T>().data();
  for (const int64_t row : rows.indices) {
    for (T& element : y.elements<T>().subspan(row * rows.length, rows.length)) {
      element = merged(merge, element, *update++);
    }
  }
  return cast(y, inputs[0].dtype());
}

}  // namespace

std::string GatherElements::describe() const { return text("axis=", axis); }

void GatherElements::infer(const Node& node) const {
  check_inputs(node, 2);
  set_output(node, node.input(0)->dtype, addressed_shape(node, axis));
}

std::vector<Tensor> GatherElements::evaluate(const Node& node,
                                             std::span<const Tensor> inputs) const {
  const Rows rows = rows_of_elements(inputs[0].shape(), inputs[1], axis);
  return {gather(inputs[0], rows, node.output()->shape)};
}

std::string GatherND::describe() const { return text("batch_axes=", batch_axes); }

void GatherND::infer(const Node& node) const {
  check_inputs(node, 2);
  set_output(node, node.input(0)->dtype, addressed_shape(node, std::nullopt, batch_axes));
}

std::vector<Tensor> GatherND::evaluate(const Node& node, std::span<const Tensor> inputs) const {
  const Rows rows = rows_of_tuples(inputs[0].shape(), inputs[1], batch_axes);
  return {gather(inputs[0], rows, node.output()->shape)};
}

std::string Scatter::describe() const {
  constexpr std::array kNames = {"replace", "add", "mul", "min", "max"};
  return text(kNames.at(static_cast<size_t>(merge)), axis ? text(" axis=", *axis) : "");
}

void Scatter::infer(const Node& node) const {
  check_inputs(node, 3);
  const Value& x = *node.input(0);
  const Value& updates = *node.input(2);
  check_same_type(x, updates);
  const std::optional<Shape> shape = addressed_shape(node, axis);
  if (shape && updates.has_shape && !std::ranges::equal(*shape, updates.shape, may_equal)) {
    fail("the updates must have the shape ", to_string(*shape), ", not ", to_string(updates.shape));
  }
  set_output(node, x.dtype, shape_of(x));
}

std::vector<Tensor> Scatter::evaluate(const Node& /*node*/, std::span<const Tensor> inputs) const {
  const Tensor& x = inputs[0];
  const Rows rows = axis ? rows_of_elements(x.shape(), inputs[1], *axis)
                         : rows_of_tuples(x.shape(), inputs[1], 0);
  return {visit_wide_type(x.dtype(), [&]<class T>(T) { return scatter<T>(merge, inputs, rows); })};
}

}  // namespace dwell
