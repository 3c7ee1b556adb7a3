#include "ops/math/arithmetic.h"

#include <cmath>
#include <numeric>

#include "graph/tensors.h"
#include "ops/copy.h"
#include "ops/math/cast.h"
#include "ops/nn/conv.h"

namespace dwell {
namespace {

// Unsigned arithmetic wraps, where signed overflow is undefined.
int64_t plus(uint64_t a, uint64_t b) { return static_cast<int64_t>(a + b); }
int64_t times(uint64_t a, uint64_t b) { return static_cast<int64_t>(a * b); }

int64_t quotient(int64_t a, int64_t b) {
  require(b != 0, "integer division by zero");
  return b == -1 ? times(a, -1) : a / b;
}

int64_t power(int64_t base, int64_t exponent) {
  if (exponent < 0) base = quotient(1, base);
  int64_t result = 1;
  for (; exponent != 0; exponent /= 2, base = times(base, base)) {
    if (exponent % 2 != 0) result = times(result, base);
  }
  return result;
}

/// Saturates, so that an infinite bound is none.
int64_t to_integer(float value) {
  return cast(make_scalar(value), DType::i64).elements<int64_t>()[0];
}

/// For a unary function, `y` and `z` are alpha and beta.
int64_t apply_to_integers(Function function, int64_t x, int64_t y, int64_t z) {
  switch (function) {
    case Function::clamp: return std::min(std::max(x, y), z);
    case Function::affine: return plus(times(x, y), z);
    case Function::abs: return x < 0 ? times(x, -1) : x;
    case Function::add: return plus(x, y);
    case Function::sub: return plus(x, times(y, -1));
    case Function::mul: return times(x, y);
    case Function::div: return quotient(x, y);
    case Function::min: return std::min(x, y);
    case Function::max: return std::max(x, y);
    case Function::pow: return power(x, y);
    case Function::prelu: return x < 0 ? times(x, y) : x;
    default: return x;  // Rounding leaves integers alone.
  }
}

bool is_whole(float value) { return std::isfinite(value) && value == std::trunc(value); }

bool takes_integers(const Instruction& step) {
  switch (step.function) {
    case Function::affine: return is_whole(step.alpha) && is_whole(step.beta);
    case Function::clamp:
    case Function::abs:
    case Function::floor:
    case Function::ceil:
    case Function::round: return true;
    default: return is_binary(step.function);
  }
}

Tensor operand_of(const Instruction& step, std::span<const Tensor> inputs, const Shape& shape) {
  const Tensor& y = inputs[step.operand];
  if (!step.zero_extended) return broadcast_to(y, shape);
  Shape channels(shape[1], -1);
  std::iota(channels.begin(), channels.begin() + y.shape()[1], 0);
  return broadcast_to(take(y, 1, channels, make_scalar(0.0F)), shape);
}

template <class T>
void run_step(T (*function)(const Instruction&, T, T), const Instruction& step, Tensor& x,
              const Tensor& y) {
  std::ranges::transform(x.elements<T>(), y.elements<T>(), x.elements<T>().begin(),
                         [&](T a, T b) { return function(step, a, b); });
}

}  // namespace

void check_operands(const Program& program, const Node& node) {
  for (const Instruction& step : program) {
    require(!step.zero_extended || (step.function == Function::add && node.as<Conv>() != nullptr),
            "only an addition in an epilogue can extend its operand with zeros");
    if (!is_binary(step.function)) continue;
    require(step.operand >= 0 && node.input(step.operand) != nullptr, "operand ", step.operand,
            " is not among the inputs");
  }
}

void check_integer_program(const Program& program) {
  for (const Instruction& step : program) {
    if (!takes_integers(step)) {
      fail<UnsupportedError>(to_string(Program{step}), " is not supported on integers");
    }
  }
}

void run_on_floats(const Program& program, Tensor& x, std::span<const Tensor> inputs) {
  for (const Instruction& step : program) {
    const Tensor y = is_binary(step.function) ? operand_of(step, inputs, x.shape()) : x;
    x.dtype() == DType::f32 ? run_step(apply, step, x, y) : run_step(apply_in_double, step, x, y);
  }
}

void run_on_integers(const Program& program, Tensor& x, std::span<const Tensor> inputs, DType dtype,
                     bool symbolic) {
  const auto wrap = [&](int64_t value) {
    return visit_type(dtype,
                      [&]<class T>(T) { return static_cast<int64_t>(static_cast<T>(value)); });
  };
  const auto xs = x.elements<int64_t>();
  for (const Instruction& step : program) {
    const bool has_operand = is_binary(step.function);
    const Tensor y = broadcast_to(
        has_operand ? inputs[step.operand] : make_scalar(to_integer(step.alpha)), x.shape());
    const int64_t beta = to_integer(step.beta);
    for (size_t index = 0; index < xs.size(); ++index) {
      int64_t a = xs[index];
      int64_t b = y.elements<int64_t>()[index];
      if (has_operand && step.swapped) std::swap(a, b);
      xs[index] = symbolic && (is_free(a) || is_free(b))
                      ? new_free_size()
                      : wrap(apply_to_integers(step.function, a, b, beta));
    }
  }
}

}  // namespace dwell
