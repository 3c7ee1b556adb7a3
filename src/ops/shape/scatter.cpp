#include "ops/shape/scatter.h"

#include <array>

#include "graph/tensors.h"
#include "ops/copy.h"
#include "ops/math/cast.h"
#include "ops/rules.h"
#include "ops/shape/addressing.h"

namespace dwell {
namespace {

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
Tensor scatter(Scatter::Merge merge, std::span<const Tensor> inputs, const AddressedRows& rows) {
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
  const AddressedRows rows = axis ? rows_of_elements(x.shape(), inputs[1], *axis)
                                  : rows_of_tuples(x.shape(), inputs[1], 0);
  return {visit_wide_type(x.dtype(), [&]<class T>(T) { return scatter<T>(merge, inputs, rows); })};
}

}  // namespace dwell
