// Arithmetic, comparisons and logic.
#include <array>
#include <limits>
#include <numeric>

#include "formats/composites.h"
#include "formats/onnx/operators.h"
#include "ops/math/math_function.h"

namespace dwell::onnx {
namespace {

using Relation = Compare::Kind;
using Rare = MathFunction::Kind;

/// Input 1. Before opset 7, an attribute may say at which axis of input 0 it starts.
Value* operand(Translation& node) {
  Value* y = node.input(1);
  if (node.opset >= 7) return y;
  const bool broadcasts = node.attributes.flag("broadcast");
  const std::optional<int64_t> axis = node.attributes.integer("axis");
  if (!broadcasts || !axis) return y;
  const int rank = rank_of(*node.input(0));
  Shape trailing(std::max(0, rank - normalize_axis(*axis, rank) - rank_of(*y)));
  std::iota(trailing.begin(), trailing.end(), y->rank());
  return node.unsqueeze(y, trailing);
}

template <Function kFunction>
Value* binary(Translation& node) {
  return node.combine(kFunction, node.input(0), operand(node));
}

template <Function kFunction>
Value* variadic(Translation& node) {
  Value* result = nullptr;
  for (Value* input : node.all_inputs()) {
    result = result == nullptr ? input : node.combine(kFunction, result, input);
  }
  return result;
}

template <Rare kKind>
Value* math_function(Translation& node) {
  return node.add(MathFunction(kKind), node.all_inputs());
}

template <Relation kKind>
Value* compare(Translation& node) {
  return node.compare(kKind, node.input(0), operand(node));
}

Value* mean(Translation& node) {
  Value* sum = variadic<Function::add>(node);
  const auto count = static_cast<double>(node.all_inputs().size());
  return node.combine(Function::div, sum, node.scalar_like(count, *sum));
}

Value* power(Translation& node) {
  Value* base = node.input(0);
  Value* exponent = operand(node);
  const DType dtype =
      !is_float(base->dtype) && is_float(exponent->dtype) ? DType::f64 : base->dtype;
  return node.cast(node.combine(Function::pow, node.cast(base, dtype), node.cast(exponent, dtype)),
                   base->dtype);
}

Value* negate(Translation& node) {
  Value* x = node.input(0);
  // Adding -0 changes nothing, not even the sign of a zero.
  if (is_float(x->dtype)) return node.apply(Function::affine, x, -1, -0.0F);
  return node.combine(Function::sub, node.scalar_like(0, *x), x);
}

Value* reciprocal(Translation& node) {
  Value* x = node.input(0);
  return node.compute({{.function = Function::div, .operand = 1, .swapped = true}},
                      {x, node.scalar_like(1, *x)});
}

Value* modulo(Translation& node) {
  return node.attributes.flag("fmod") ? math_function<Rare::remainder>(node)
                                      : math_function<Rare::modulo>(node);
}

Value* bitwise_not(Translation& node) { return add_bitwise_not(node, node.input(0)); }

Value* compare_with(Translation& node, Relation relation, double number) {
  return node.compare(relation, node.input(0), node.scalar_like(number, *node.input(0)));
}

Value* sign(Translation& node) { return add_sign(node, node.input(0)); }

Value* is_nan(Translation& node) {
  return node.compare(Relation::not_equal, node.input(0), node.input(0));
}

Value* is_infinite(Translation& node) {
  // Nothing equals NaN.
  const auto detect = [&](std::string_view attribute, double sign) {
    using Limits = std::numeric_limits<double>;
    const bool wanted = node.attributes.flag(attribute, true);
    return compare_with(node, Relation::equal,
                        wanted ? sign * Limits::infinity() : Limits::quiet_NaN());
  };
  return node.combine(Function::max, detect("detect_negative", -1), detect("detect_positive", 1));
}

Value* where(Translation& node) { return node.where(node.input(0), node.input(1), node.input(2)); }

constexpr auto kElementwiseOperators = std::to_array<Operator>({
    {"Abs", unary<Function::abs>},
    {"Acos", math_function<Rare::acos>},
    {"Acosh", math_function<Rare::acosh>},
    {"Add", binary<Function::add>},
    {"And", binary<Function::min>},
    {"Asin", math_function<Rare::asin>},
    {"Asinh", math_function<Rare::asinh>},
    {"Atan", math_function<Rare::atan>},
    {"Atanh", math_function<Rare::atanh>},
    {"BitwiseAnd", math_function<Rare::bit_and>},
    {"BitwiseNot", bitwise_not},
    {"BitwiseOr", math_function<Rare::bit_or>},
    {"BitwiseXor", math_function<Rare::bit_xor>},
    {"Ceil", unary<Function::ceil>},
    {"Cos", math_function<Rare::cos>},
    {"Cosh", math_function<Rare::cosh>},
    {"Div", binary<Function::div>},
    {"Equal", compare<Relation::equal>},
    {"Erf", unary<Function::erf>},
    {"Exp", unary<Function::exp>},
    {"Floor", unary<Function::floor>},
    {"Greater", compare<Relation::greater>},
    {"GreaterOrEqual", compare<Relation::greater_equal>},
    {"IsInf", is_infinite},
    {"IsNaN", is_nan},
    {"Less", compare<Relation::less>},
    {"LessOrEqual", compare<Relation::less_equal>},
    {"Log", unary<Function::log>},
    {"Max", variadic<Function::max>},
    {"Mean", mean},
    {"Min", variadic<Function::min>},
    {"Mod", modulo},
    {"Mul", binary<Function::mul>},
    {"Neg", negate},
    {"Not", [](Translation& node) { return compare_with(node, Relation::equal, 0); }},
    {"Or", binary<Function::max>},
    {"Pow", power},
    {"Reciprocal", reciprocal},
    {"Round", unary<Function::round>},
    {"Sign", sign},
    {"Sin", math_function<Rare::sin>},
    {"Sinh", math_function<Rare::sinh>},
    {"Sqrt", unary<Function::sqrt>},
    {"Sub", binary<Function::sub>},
    {"Sum", variadic<Function::add>},
    {"Tan", math_function<Rare::tan>},
    {"Where", where},
    {"Xor", compare<Relation::not_equal>},
});

}  // namespace

std::span<const Operator> elementwise_operators() { return kElementwiseOperators; }

}  // namespace dwell::onnx
