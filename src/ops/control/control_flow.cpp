#include "ops/control/control_flow.h"

#include <algorithm>

#include "base/errors.h"
#include "ops/math/cast.h"

namespace dwell {

bool holds(const Tensor& condition) {
  require(condition.size() == 1, "the condition must have one element");
  return cast(condition, DType::boolean).elements<uint8_t>()[0] != 0;
}

std::optional<Shape> either_shape(const Value& a, const Value& b) {
  if (!a.has_shape || !b.has_shape || a.rank() != b.rank()) return std::nullopt;
  Shape shape = a.shape;
  std::ranges::transform(shape, b.shape, shape.begin(), [](int64_t one, int64_t other) {
    return one == other && !is_free(one) ? one : new_free_size();
  });
  return shape;
}

}  // namespace dwell
