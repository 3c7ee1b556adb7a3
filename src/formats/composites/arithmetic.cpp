// Activations and other functions of elements.
#include <limits>
#include <numbers>

#include "formats/composites.h"
#include "ops/math/math_function.h"
#include "ops/nn/pool.h"

namespace dwell {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr Instruction kTimesX = {.function = Function::mul, .operand = 1};

}  // namespace

Value* add_elu(const Builder& builder, Value* x, float alpha) {
  return builder.compute({{Function::clamp, -kInfinity, 0},
                          {Function::expm1},
                          {Function::affine, alpha},
                          {.function = Function::add, .operand = 1}},
                         {x, builder.apply(Function::clamp, x, 0, kInfinity)});
}

Value* add_gelu(const Builder& builder, Value* x, bool with_tanh) {
  return builder.apply(with_tanh ? Function::gelu_tanh : Function::gelu, x);
}

// tanh(softplus(x)) is n / (n + 2), where n = exp(x) * (exp(x) + 2). From 20 on, that is 1.
Value* add_mish(const Builder& builder, Value* x) {
  Value* power = builder.compute({{Function::clamp, -kInfinity, 20}, {Function::exp}}, {x});
  Value* n = builder.compute({{Function::affine, 1, 2}, kTimesX}, {power, power});
  return builder.compute({{Function::affine, 1, 2},
                          {.function = Function::div, .operand = 2, .swapped = true},
                          kTimesX},
                         {n, x, n});
}

Value* add_swish(const Builder& builder, Value* x, float factor) {
  if (factor == 1) return builder.apply(Function::silu, x);
  return builder.compute({{Function::affine, factor}, {Function::sigmoid}, kTimesX}, {x, x});
}

Value* add_sign(const Builder& builder, Value* x) {
  const auto number = [&](double value) { return builder.scalar_like(value, *x); };
  Value* y = builder.where(builder.compare(Compare::Kind::greater, x, number(0)), number(1), x);
  return builder.where(builder.compare(Compare::Kind::less, x, number(0)), number(-1), y);
}

Value* add_bitwise_not(const Builder& builder, Value* x) {
  Value* ones = builder.cast(builder.constant(make_scalar(-1)), x->dtype);
  return builder.add(MathFunction(MathFunction::Kind::bit_xor), {x, ones});
}

// An integer quotient is one less where the remainder and the divisor differ in sign.
Value* add_floor_division(const Builder& builder, Value* x, Value* divisor) {
  using enum Function;
  Value* quotient = builder.combine(div, x, divisor);
  if (is_float(quotient->dtype)) return builder.apply(floor, quotient);
  const auto number = [&](double value) { return builder.scalar_like(value, *x); };
  Value* rest = builder.combine(sub, x, builder.combine(mul, quotient, divisor));
  Value* sign = builder.combine(min, builder.combine(max, divisor, number(-1)), number(1));
  Value* less = builder.combine(max, builder.combine(mul, rest, sign), number(-1));
  return builder.combine(add, quotient, builder.combine(min, less, number(0)));
}

Value* add_atan2(const Builder& builder, Value* y, Value* x) {
  using enum Compare::Kind;
  const auto number = [&](double value) { return builder.scalar_like(value, *x); };
  // The reciprocal tells the sign of a zero.
  const auto has_sign = [&](Value* value) {
    Value* inverse = builder.combine(Function::div, number(1), value);
    return builder.compare(less, builder.combine(Function::add, value, inverse), number(0));
  };
  Value* rise = builder.apply(Function::abs, y);
  Value* run = builder.apply(Function::abs, x);
  // Two zeros or two infinities have no quotient.
  Value* slope = builder.where(builder.compare(equal, rise, run), add_sign(builder, rise),
                               builder.combine(Function::div, rise, run));
  Value* angle = builder.add(MathFunction(MathFunction::Kind::atan), {slope});
  angle = builder.where(has_sign(x),
                        builder.combine(Function::sub, number(std::numbers::pi), angle), angle);
  return builder.where(has_sign(y), builder.combine(Function::mul, angle, number(-1)), angle);
}

// The channels become the rows of an image, over which a pool slides.
Value* add_response_norm(const Builder& builder, Value* x, int64_t size, float alpha, float beta,
                         float bias) {
  require(size > 0, "the size cannot be ", size);
  Pool pool;
  pool.kind = Pool::Kind::average;
  pool.count_padding = true;
  pool.window.axes[0] = {.size = size, .pad_begin = (size - 1) / 2, .pad_end = size / 2};
  Value* rows =
      builder.unsqueeze(builder.reshape(builder.combine(Function::mul, x, x), {0, 0, -1}), {1});
  Value* means = builder.reshape_to(builder.add(pool, {rows}), {builder.shape_of(x)});
  return builder.compute({{Function::affine, alpha, bias},
                          {.function = Function::pow, .operand = 1},
                          {.function = Function::div, .operand = 2, .swapped = true}},
                         {means, builder.scalar(beta), x});
}

}  // namespace dwell
