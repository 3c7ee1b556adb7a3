#pragma once

#include <type_traits>

#include "graph/tensors.h"
#include "ops/op.h"

namespace dwell {

/// What the Cast operator computes. Shares the elements if the type is already `to`.
Tensor cast(const Tensor& x, DType to);

/// Calls `visitor` with a zero of a type that holds every number of `dtype`: float, double or
/// int64_t. Loops that cast to it first are so compiled three times, and not once for each type.
template <class Visitor>
decltype(auto) visit_wide_type(DType dtype, Visitor&& visitor) {
  if (!is_float(dtype)) return visitor(int64_t{});
  return dtype == DType::f64 ? visitor(double{}) : visitor(float{});
}

/// Adds and multiplies as `T` does, but wraps where a signed integer would overflow.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

/// Converts as C does, but a float beyond an integer type's range saturates. Handles float16.
struct Cast final : Op {
  DType to;

  explicit Cast(DType dtype) : to(dtype) {}
  DWELL_OPERATOR(Cast);
};

}  // namespace dwell
