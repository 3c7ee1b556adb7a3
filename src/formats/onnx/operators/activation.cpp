#include <array>
#include <limits>

#include "formats/composites.h"
#include "formats/onnx/operators.h"
#include "ops/known.h"

namespace dwell::onnx {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

Value* relu(Translation& node) {
  Value* x = node.input(0);
  if (is_float(x->dtype)) return node.apply(Function::clamp, x, 0, kInfinity);
  return node.combine(Function::max, x, node.cast(node.scalar(0), x->dtype));
}

Value* clip(Translation& node) {
  Value* x = node.input(0);
  Value* low = node.optional_input(1);
  Value* high = node.optional_input(2);
  const auto bound = [&](Value* input, std::string_view attribute, float none) {
    if (input != nullptr) return known_scalar(*node.precompute(input));
    return std::optional(node.attributes.real(attribute).value_or(none));
  };
  const std::optional<float> min = bound(low, "min", -kInfinity);
  const std::optional<float> max = bound(high, "max", kInfinity);
  if (min && max && is_float(x->dtype)) {
    return node.apply(Function::clamp, x, std::min(*min, *max), *max);
  }
  if (low != nullptr) x = node.combine(Function::max, x, low);
  return high != nullptr ? node.combine(Function::min, x, high) : x;
}

Value* leaky_relu(Translation& node) {
  return node.apply(Function::leaky_relu, node.input(0),
                    node.attributes.real("alpha").value_or(0.01F));
}

Value* hard_sigmoid(Translation& node) {
  return node.apply(Function::hard_sigmoid, node.input(0),
                    node.attributes.real("alpha").value_or(0.2F),
                    node.attributes.real("beta").value_or(0.5F));
}

Value* swish(Translation& node) {
  return add_swish(node, node.input(0), node.attributes.real("alpha").value_or(1));
}

Value* elu(Translation& node) {
  return add_elu(node, node.input(0), node.attributes.real("alpha").value_or(1));
}

Value* gelu(Translation& node) {
  return add_gelu(node, node.input(0),
                  node.attributes.choice<bool>("approximate", {{"none", false}, {"tanh", true}}));
}

/// Before opset 7, a list of slopes runs along the channels.
Value* prelu(Translation& node) {
  Value* x = node.input(0);
  Value* slopes = node.input(1);
  if (node.opset < 7 && slopes->rank() == 1 && rank_of(*x) > 2) {
    slopes = node.along_channels(slopes, *x);
  }
  return node.combine(Function::prelu, x, slopes);
}

Value* selu(Translation& node) {
  const float alpha = node.attributes.real("alpha").value_or(1.67326319F);
  const float gamma = node.attributes.real("gamma").value_or(1.05070102F);
  return node.apply(Function::affine, add_elu(node, node.input(0), alpha), gamma);
}

Value* celu(Translation& node) {
  const float alpha = node.attributes.real("alpha").value_or(1);
  require<UnsupportedError>(alpha > 0, "alpha = ", alpha, " is not supported");
  Value* scaled = node.combine(Function::div, node.input(0), node.scalar(alpha));
  return node.apply(Function::affine, add_elu(node, scaled, 1), alpha);
}

Value* softsign(Translation& node) {
  return node.compute({{Function::abs},
                       {Function::affine, 1, 1},
                       {.function = Function::div, .operand = 1, .swapped = true}},
                      {node.input(0), node.input(0)});
}

Value* thresholded_relu(Translation& node) {
  Value* x = node.input(0);
  Value* threshold = node.scalar_like(node.attributes.real("alpha").value_or(1), *x);
  return node.where(node.compare(Compare::Kind::greater, x, threshold), x, node.scalar_like(0, *x));
}

Value* shrink(Translation& node) {
  Value* x =
      node.cast(node.input(0), is_float(node.input(0)->dtype) ? node.input(0)->dtype : DType::f64);
  const float bias = node.attributes.real("bias").value_or(0);
  const float limit = node.attributes.real("lambd").value_or(0.5F);
  Value* y = node.where(node.compare(Compare::Kind::greater, x, node.scalar_like(limit, *x)),
                        node.apply(Function::affine, x, 1, -bias), node.scalar_like(0, *x));
  y = node.where(node.compare(Compare::Kind::less, x, node.scalar_like(-limit, *x)),
                 node.apply(Function::affine, x, 1, bias), y);
  return node.cast(y, node.input(0)->dtype);
}

constexpr auto kActivationOperators = std::to_array<Operator>({
    {"Celu", celu},
    {"Clip", clip},
    {"Elu", elu},
    {"Gelu", gelu},
    {"HardSigmoid", hard_sigmoid},
    {"HardSwish", unary<Function::hard_swish>},
    {"LeakyRelu", leaky_relu},
    {"Mish", [](Translation& node) { return add_mish(node, node.input(0)); }},
    {"PRelu", prelu},
    {"Relu", relu},
    {"Selu", selu},
    {"Shrink", shrink},
    {"Sigmoid", unary<Function::sigmoid>},
    {"Softplus", unary<Function::softplus>},
    {"Softsign", softsign},
    {"Swish", swish},
    {"Tanh", unary<Function::tanh>},
    {"ThresholdedRelu", thresholded_relu},
});

}  // namespace

std::span<const Operator> activation_operators() { return kActivationOperators; }

}  // namespace dwell::onnx
