#include "ops/math/program.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "base/errors.h"

namespace dwell {
namespace {

constexpr std::array kNames = {
    "clamp", "affine",    "leaky_relu", "hard_sigmoid", "hard_swish", "sigmoid", "silu",
    "gelu",  "gelu_tanh", "softplus",   "tanh",         "exp",        "expm1",   "log",
    "sqrt",  "erf",       "abs",        "floor",        "ceil",       "round",   "add",
    "sub",   "mul",       "div",        "min",          "max",        "pow",     "prelu"};
static_assert(kNames.size() == static_cast<size_t>(Function::prelu) + 1);

/// NaN stays NaN, and `high` wins if the bounds cross.
template <class T>
T clamp(T x, T low, T high) {
  return std::min(std::max(x, low), high);
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double gelu(double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }

double gelu_tanh(double x) {
  constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * sigmoid(2 * kSlope * (x + 0.044715 * x * x * x));
}

double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

/// C libraries differ in the last bit of a transcendental function, so those work in double.
template <class T>
T apply_to(const Instruction& instruction, T x, T y) {
  if (instruction.swapped && is_binary(instruction.function)) std::swap(x, y);
  const T alpha = instruction.alpha;
  const T beta = instruction.beta;
  const double wide = x;
  switch (instruction.function) {
    case Function::clamp: return clamp(x, alpha, beta);
    case Function::affine: return x * alpha + beta;
    case Function::leaky_relu: return x < 0 ? x * alpha : x;
    case Function::hard_sigmoid: return clamp<T>(x * alpha + beta, 0, 1);
    case Function::hard_swish: return x * clamp<T>(x * (T{1} / 6) + 0.5F, 0, 1);
    case Function::sigmoid: return static_cast<T>(sigmoid(x));
    case Function::silu: return x * static_cast<T>(sigmoid(x));
    case Function::gelu: return static_cast<T>(gelu(x));
    case Function::gelu_tanh: return static_cast<T>(gelu_tanh(x));
    case Function::softplus: return static_cast<T>(softplus(x));
    case Function::tanh: return static_cast<T>(std::tanh(wide));
    case Function::exp: return static_cast<T>(std::exp(wide));
    case Function::expm1: return static_cast<T>(std::expm1(wide));
    case Function::log: return static_cast<T>(std::log(wide));
    case Function::sqrt: return std::sqrt(x);
    case Function::erf: return static_cast<T>(std::erf(wide));
    case Function::abs: return std::abs(x);
    case Function::floor: return std::floor(x);
    case Function::ceil: return std::ceil(x);
    case Function::round: return std::rint(x);
    case Function::add: return x + y;
    case Function::sub: return x - y;
    case Function::mul: return x * y;
    case Function::div: return x / y;
    case Function::min: return std::isnan(y) ? y : std::min(x, y);
    case Function::max: return std::isnan(y) ? y : std::max(x, y);
    case Function::pow: return static_cast<T>(std::pow(wide, double{y}));
    case Function::prelu: break;
  }
  return x < 0 ? x * y : x;
}

std::string to_string(const Instruction& step) {
  const char* name = kNames.at(static_cast<size_t>(step.function));
  if (step.zero_extended) return text(name, "(x, #", step.operand, " and zeros)");
  if (is_binary(step.function)) {
    return step.swapped ? text(name, "(#", step.operand, ", x)")
                        : text(name, "(x, #", step.operand, ")");
  }
  switch (step.function) {
    case Function::clamp:
    case Function::affine:
    // Adding 0 takes the sign off a zero.
    case Function::hard_sigmoid: return text(name, "(", step.alpha, ", ", step.beta + 0.F, ")");
    case Function::leaky_relu: return text(name, "(", step.alpha, ")");
    default: return name;
  }
}

}  // namespace

bool is_exact(Function function) {
  switch (function) {
    case Function::sigmoid:
    case Function::silu:
    case Function::gelu:
    case Function::gelu_tanh:
    case Function::softplus:
    case Function::tanh:
    case Function::exp:
    case Function::expm1:
    case Function::log:
    case Function::erf:
    case Function::pow: return false;
    default: return true;
  }
}

float apply(const Instruction& instruction, float x, float y) {
  return apply_to(instruction, x, y);
}

double apply_in_double(const Instruction& instruction, double x, double y) {
  return apply_to(instruction, x, y);
}

std::string to_string(const Program& program) {
  std::string result;
  for (const Instruction& step : program) {
    if (!result.empty()) result += ' ';
    result += to_string(step);
  }
  return result;
}

}  // namespace dwell
