#include "ops/math/range.h"

#include <cmath>

#include "graph/tensors.h"
#include "ops/known.h"
#include "ops/math/cast.h"
#include "ops/rules.h"

namespace dwell {
namespace {

/// Wide enough for any integer, and for the difference of two.
std::optional<long double> known_number(const Value& value) {
  if (value.constant && is_float(value.dtype)) return to_vector<double>(*value.constant)[0];
  const std::optional<Shape> integers = known_integers(value);
  if (!integers || !is_static(*integers)) return std::nullopt;
  return integers->front();
}

int64_t range_size(const Node& node) {
  const auto start = known_number(*node.input(0));
  const auto limit = known_number(*node.input(1));
  const auto step = known_number(*node.input(2));
  if (!start || !limit || !step) return new_free_size();
  const double size = std::ceil(static_cast<double>(*limit - *start) / static_cast<double>(*step));
  require(*step != 0 && size <= kLargestSize, "steps of ", *step, " do not get from ", *start,
          " to ", *limit);
  return size > 0 ? static_cast<int64_t>(size) : 0;
}

template <class T>
Tensor count_up(std::span<const Tensor> inputs, const Shape& shape) {
  const auto start = static_cast<Wrapping<T>>(to_vector<T>(inputs[0])[0]);
  const auto step = static_cast<Wrapping<T>>(to_vector<T>(inputs[2])[0]);
  Tensor y(dtype_of<T>(), shape);
  for (Wrapping<T> index = 0; T & element : y.elements<T>()) {
    element = static_cast<T>(start + index++ * step);
  }
  return cast(y, inputs[0].dtype());
}

}  // namespace

std::string Range::describe() const { return {}; }

void Range::infer(const Node& node) const {
  check_inputs(node, 3);
  for (const Value* input : node.inputs) {
    check_same_type(*node.input(0), *input);
    require(!is_static(input->shape) || element_count(input->shape) == 1,
            "the start, limit and step must each be one number");
  }
  set_output(node, node.input(0)->dtype, Shape{range_size(node)});
}

std::vector<Tensor> Range::evaluate(const Node& node, std::span<const Tensor> inputs) const {
  const Shape& shape = node.output()->shape;
  return {is_float(inputs[0].dtype()) ? count_up<double>(inputs, shape)
                                      : count_up<int64_t>(inputs, shape)};
}

}  // namespace dwell
