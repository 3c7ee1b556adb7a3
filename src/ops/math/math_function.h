#pragma once

#include "ops/op.h"

namespace dwell {

/// An elementwise function that networks use too seldom to earn a step of `Program`, which every
/// back end must implement. Two inputs have one type, and broadcast together.
struct MathFunction final : Op {
  enum class Kind : uint8_t {
    // Of one float.
    sin,
    cos,
    tan,
    asin,
    acos,
    atan,
    sinh,
    cosh,
    asinh,
    acosh,
    atanh,
    // Of two numbers.
    remainder,  ///< has the sign of x, as in C
    modulo,     ///< has the sign of y, as in Python
    // Of two integers.
    bit_and,
    bit_or,
    bit_xor,
  };

  Kind kind;

  explicit MathFunction(Kind function) : kind(function) {}
  DWELL_OPERATOR(MathFunction);
};

}  // namespace dwell
