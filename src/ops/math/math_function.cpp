#include "ops/math/math_function.h"

#include <array>
#include <cmath>

#include "graph/tensors.h"
#include "ops/copy.h"
#include "ops/math/cast.h"
#include "ops/rules.h"

namespace dwell {
namespace {

using Kind = MathFunction::Kind;

template <class T>
T from_remainder(Kind kind, T remainder, T divisor) {
  const bool has_other_sign = remainder != 0 && (remainder < 0) != (divisor < 0);
  return kind == Kind::modulo && has_other_sign ? remainder + divisor : remainder;
}

double compute(Kind kind, double x, double y) {
  switch (kind) {
    case Kind::sin: return std::sin(x);
    case Kind::cos: return std::cos(x);
    case Kind::tan: return std::tan(x);
    case Kind::asin: return std::asin(x);
    case Kind::acos: return std::acos(x);
    case Kind::atan: return std::atan(x);
    case Kind::sinh: return std::sinh(x);
    case Kind::cosh: return std::cosh(x);
    case Kind::asinh: return std::asinh(x);
    case Kind::acosh: return std::acosh(x);
    case Kind::atanh: return std::atanh(x);
    default: return from_remainder(kind, std::fmod(x, y), y);
  }
}

int64_t compute(Kind kind, int64_t x, int64_t y) {
  switch (kind) {
    case Kind::bit_and: return x & y;
    case Kind::bit_or: return x | y;
    case Kind::bit_xor: return x ^ y;
    default:
      require(y != 0, "integer division by zero");
      return y == -1 ? 0 : from_remainder(kind, x % y, y);
  }
}

template <class T>
Tensor compute_all(Kind kind, std::span<const Tensor> inputs, const Shape& shape) {
  Tensor x = broadcast_to(cast(inputs.front(), dtype_of<T>()), shape);
  const Tensor y = broadcast_to(cast(inputs.back(), dtype_of<T>()), shape);
  std::ranges::transform(x.elements<T>(), y.elements<T>(), x.elements<T>().begin(),
                         [&](T a, T b) { return compute(kind, a, b); });
  return cast(x, inputs[0].dtype());
}

}  // namespace

std::string MathFunction::describe() const {
  constexpr std::array kNames = {"sin",    "cos",     "tan",    "asin",   "acos",  "atan",
                                 "sinh",   "cosh",    "asinh",  "acosh",  "atanh", "remainder",
                                 "modulo", "bit_and", "bit_or", "bit_xor"};
  return kNames.at(static_cast<size_t>(kind));
}

void MathFunction::infer(const Node& node) const {
  check_inputs(node, kind < Kind::remainder ? 1 : 2);
  const Value& x = *node.input(0);
  check_same_type(x, *node.inputs.back());
  const bool takes_type = is_float(x.dtype) ? kind < Kind::bit_and : kind >= Kind::remainder;
  require<UnsupportedError>(takes_type, describe(), " is not supported on ", name_of(x.dtype));
  set_output(node, x.dtype, common_shape(node));
}

std::vector<Tensor> MathFunction::evaluate(const Node& node, std::span<const Tensor> inputs) const {
  const Shape& shape = node.output()->shape;
  return {is_float(inputs[0].dtype()) ? compute_all<double>(kind, inputs, shape)
                                      : compute_all<int64_t>(kind, inputs, shape)};
}

}  // namespace dwell
