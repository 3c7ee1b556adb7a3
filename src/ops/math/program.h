// A program is a straight line of elementwise steps on one running value. It is the body of an
// Elementwise node and the epilogue of a convolution.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace dwell {

enum class Function : uint8_t {
  // Of the running value x.
  clamp,         ///< min(max(x, alpha), beta); either bound may be infinite
  affine,        ///< x * alpha + beta, rounded twice
  leaky_relu,    ///< x < 0 ? x * alpha : x
  hard_sigmoid,  ///< clamp(x * alpha + beta, 0, 1)
  hard_swish,    ///< x * clamp(x / 6 + 1/2, 0, 1)
  sigmoid,
  silu,
  gelu,       ///< x * (1 + erf(x / sqrt(2))) / 2
  gelu_tanh,  ///< x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2
  softplus,   ///< log(1 + exp(x))
  tanh,
  exp,
  expm1,  ///< exp(x) - 1
  log,
  sqrt,
  erf,
  abs,
  floor,
  ceil,
  round,  ///< half to even
  // Of x and an operand y.
  add,
  sub,
  mul,
  div,  ///< integers truncate
  min,
  max,
  pow,
  prelu,  ///< x < 0 ? x * y : x
};

constexpr bool is_binary(Function function) { return function >= Function::add; }

struct Instruction {
  Function function = Function::affine;
  float alpha = 0;
  float beta = 0;
  /// Which of the node's inputs is y. It broadcasts as in NumPy.
  int operand = -1;
  /// Computes function(y, x).
  bool swapped = false;
  /// Only for `add` in a convolution's epilogue: y is an image with fewer channels than the output,
  /// and the missing high channels read as 0.
  bool zero_extended = false;

  bool operator==(const Instruction&) const = default;
};

using Program = std::vector<Instruction>;

/// Whether IEEE arithmetic fixes every bit of the result, so that all kernels agree on it.
bool is_exact(Function function);
/// One step in float32. A unary function ignores `y`.
float apply(const Instruction& instruction, float x, float y = 0);
/// The same in float64.
double apply_in_double(const Instruction& instruction, double x, double y);
std::string to_string(const Program& program);

}  // namespace dwell
