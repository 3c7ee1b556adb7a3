#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "formats/composites.h"
#include "formats/openvino/operators.h"
#include "formats/openvino/quantization.h"
#include "ops/math/math_function.h"
#include "ops/rules.h"

namespace dwell::openvino {
namespace {

template <Function kFunction>
Value* unary(Translation& node) {
  return node.apply(kFunction, node.input(0));
}

template <Function kFunction>
Value* binary(Translation& node) {
  node.expect_broadcasting();
  Value* real = adjust_dequantize(node, kFunction, *node.input(0), node.input(1));
  return real != nullptr ? real : node.combine(kFunction, node.input(0), node.input(1));
}

template <MathFunction::Kind kKind>
Value* math_function(Translation& node) {
  if (kKind >= MathFunction::Kind::remainder) node.expect_broadcasting();
  return node.add(MathFunction(kKind), node.all_inputs());
}

Value* divide(Translation& node) {
  const bool rounds_down = node.attributes.flag("m_pythondiv", true);
  if (!rounds_down || is_float(node.input(0)->dtype)) return binary<Function::div>(node);
  node.expect_broadcasting();
  return add_floor_division(node, node.input(0), node.input(1));
}

Value* round(Translation& node) {
  Value* x = node.input(0);
  const bool away = node.attributes.choice<bool>(
      "mode", {{"half_to_even", false}, {"half_away_from_zero", true}});
  if (!is_float(x->dtype)) return x;
  if (!away) return node.apply(Function::round, x);
  // The float below a half, so that nothing short of a tie rounds up.
  Value* size =
      node.compute({{Function::abs}, {Function::affine, 1, 0.49999997F}, {Function::floor}}, {x});
  return node.combine(Function::mul, size, add_sign(node, x));
}

Value* sign(Translation& node) { return add_sign(node, node.input(0)); }

Value* selu(Translation& node) {
  return node.apply(Function::affine, add_elu(node, node.input(0), node.real(1)), node.real(2));
}

Value* squared_difference(Translation& node) {
  Value* difference = binary<Function::sub>(node);
  return node.combine(Function::mul, difference, difference);
}

Value* negative(Translation& node) {
  Value* x = node.input(0);
  return node.combine(Function::mul, x, node.cast(node.scalar(-1), x->dtype));
}

Value* relu(Translation& node) {
  const float slope = node.attributes.real("negative_slope", 0);
  if (slope != 0) return node.apply(Function::leaky_relu, node.input(0), slope);
  return node.apply(Function::clamp, node.input(0), 0, std::numeric_limits<float>::infinity());
}

Value* relu6(Translation& node) {
  return node.apply(Function::clamp, node.input(0), 0, node.attributes.real("n", 6));
}

Value* clamp(Translation& node) {
  Value* x = node.input(0);
  if (x->dtype == DType::f32) {
    return node.apply(Function::clamp, x, node.attributes.real("min"), node.attributes.real("max"));
  }
  // A float would round the bounds of wider types.
  const auto bound = [&](std::string_view name, double (*to_whole)(double)) {
    const double number = to_double(node.attributes.string(name), name);
    return node.scalar_like(is_float(x->dtype) ? number : to_whole(number), *x);
  };
  return node.combine(Function::min, node.combine(Function::max, x, bound("min", std::ceil)),
                      bound("max", std::floor));
}

/// A list of slopes runs along the channels if it is as long, and otherwise it broadcasts.
Value* prelu(Translation& node) {
  node.attributes.ignore({"channel_shared", "filler_type", "filler_value"});
  Value* x = node.input(0);
  Value* slopes = node.is_legacy() ? node.blob("weights") : node.input(1);
  if (rank_of(*x) > 2 && slopes->rank() == 1 && slopes->shape[0] != 1 &&
      may_equal(slopes->shape[0], x->shape[1])) {
    require<UnsupportedError>(
        slopes->shape[0] == x->shape[1] || !may_equal(slopes->shape[0], x->shape.back()),
        "with a free number of channels, its slopes may run along either of two axes");
    slopes = node.along_channels(slopes, *x);
  }
  return node.combine(Function::prelu, x, slopes);
}

Value* elu(Translation& node) {
  return add_elu(node, node.input(0), node.attributes.real("alpha", 1));
}

Value* gelu(Translation& node) {
  return add_gelu(
      node, node.input(0),
      node.attributes.choice<bool>("approximation_mode", {{"erf", false}, {"tanh", true}}));
}

Value* swish(Translation& node) {
  return add_swish(node, node.input(0), node.optional_input(1) != nullptr ? node.real(1) : 1);
}

Value* mish(Translation& node) { return add_mish(node, node.input(0)); }

Value* hard_sigmoid(Translation& node) {
  return node.apply(Function::hard_sigmoid, node.input(0), node.real(1), node.real(2));
}

Value* hsigmoid(Translation& node) {
  return node.apply(Function::hard_sigmoid, node.input(0), 1 / 6.F, 0.5F);
}

Value* activation(Translation& node) {
  return node.attributes.choice<Value* (*)(Translation&)>("type",
                                                          {{"relu", relu},
                                                           {"relu6", relu6},
                                                           {"clamp", clamp},
                                                           {"elu", elu},
                                                           {"exp", unary<Function::exp>},
                                                           {"sigmoid", unary<Function::sigmoid>},
                                                           {"tanh", unary<Function::tanh>}})(node);
}

Value* scale_shift(Translation& node) {
  // The size of a blob tells whether it has one number for all channels.
  node.attributes.ignore({"broadcast"});
  Value* x = node.input(0);
  for (const auto& [name, function] :
       {std::pair("weights", Function::mul), {"biases", Function::add}}) {
    if (Value* operand = node.optional_blob(name)) {
      x = node.combine(function, x, node.along_channels(operand, *x));
    }
  }
  return x;
}

/// A legacy layer has only the mean, as its biases, and the variance, as its weights.
Value* batch_norm(Translation& node) {
  Value* x = node.input(0);
  const auto list = [&](size_t index, const char* blob) {
    return node.along_channels(node.is_legacy() ? node.blob(blob) : node.input(index), *x);
  };
  Value* deviation =
      node.compute({{Function::affine, 1, node.attributes.real("epsilon")}, {Function::sqrt}},
                   {list(4, "weights")});
  Value* y = node.combine(Function::sub, x, list(3, "biases"));
  y = node.combine(Function::div, y, node.precompute(deviation));
  if (node.is_legacy()) return y;
  return node.combine(Function::add, node.combine(Function::mul, y, list(1, "")), list(2, ""));
}

/// (x * scale + shift) ^ power.
Value* legacy_power(Translation& node) {
  Attributes& attributes = node.attributes;
  Value* base = node.apply(Function::affine, node.input(0), attributes.real("scale", 1),
                           attributes.real("shift", 0));
  const float exponent = attributes.real("power", 1);
  return exponent == 1 ? base : node.combine(Function::pow, base, node.scalar(exponent));
}

Value* eltwise(Translation& node) {
  using enum Function;
  const auto function = node.attributes.choice<Function>("operation", {{"sum", add},
                                                                       {"sub", sub},
                                                                       {"mul", mul},
                                                                       {"prod", mul},
                                                                       {"div", div},
                                                                       {"max", max},
                                                                       {"min", min},
                                                                       {"pow", pow}});
  std::vector<Value*> terms = node.all_inputs();
  const std::vector<float> factors = node.attributes.reals("coeff");
  require(factors.empty() || (function == add && factors.size() == terms.size()),
          "'coeff' needs a sum, and one number for each input");
  for (size_t index = 0; index < factors.size(); ++index) {
    terms[index] = node.apply(affine, terms[index], factors[index]);
  }
  Value* result = terms[0];
  for (Value* term : std::span(terms).subspan(1)) result = node.combine(function, result, term);
  return result;
}

constexpr auto kElementwiseOperators = std::to_array<Operator>({
    {"Abs", unary<Function::abs>, Era::both},
    {"Activation", activation, Era::legacy},
    {"Add", binary<Function::add>},
    {"Atan", math_function<MathFunction::Kind::atan>},
    {"BatchNormalization", batch_norm, Era::legacy},
    {"BatchNormInference", batch_norm},
    {"Ceiling", unary<Function::ceil>},
    {"Clamp", clamp, Era::both},
    {"Cos", math_function<MathFunction::Kind::cos>},
    {"Divide", divide},
    {"Eltwise", eltwise, Era::legacy},
    {"Elu", elu, Era::both},
    {"Erf", unary<Function::erf>, Era::both},
    {"Exp", unary<Function::exp>, Era::both},
    {"Floor", unary<Function::floor>, Era::both},
    {"FloorMod", math_function<MathFunction::Kind::modulo>},
    {"Gelu", gelu},
    {"HardSigmoid", hard_sigmoid},
    {"HSigmoid", hsigmoid},
    {"HSwish", unary<Function::hard_swish>},
    {"Log", unary<Function::log>, Era::both},
    {"Maximum", binary<Function::max>},
    {"Minimum", binary<Function::min>},
    {"Mish", mish},
    {"Mod", math_function<MathFunction::Kind::remainder>},
    {"Multiply", binary<Function::mul>},
    {"Negative", negative},
    {"Power", binary<Function::pow>},
    {"Power", legacy_power, Era::legacy},
    {"PReLU", prelu, Era::both},
    {"ReLU", relu, Era::both},
    {"ReLU6", relu6, Era::legacy},
    {"Round", round},
    {"ScaleShift", scale_shift, Era::legacy},
    {"Selu", selu},
    {"Sigmoid", unary<Function::sigmoid>, Era::both},
    {"Sign", sign},
    {"Sin", math_function<MathFunction::Kind::sin>},
    {"SoftPlus", unary<Function::softplus>},
    {"Sqrt", unary<Function::sqrt>},
    {"SquaredDifference", squared_difference},
    {"Subtract", binary<Function::sub>},
    {"Swish", swish},
    {"Tan", math_function<MathFunction::Kind::tan>},
    {"Tanh", unary<Function::tanh>, Era::both},
});

}  // namespace

std::span<const Operator> elementwise_operators() { return kElementwiseOperators; }

}  // namespace dwell::openvino
