// What ONNX Runtime's optimizer writes. Each is taken apart again, and the passes fuse it anew.
#include <array>
#include <numeric>

#include "formats/composites.h"
#include "formats/onnx/operators.h"
#include "ops/nn/layer_norm.h"

namespace dwell::onnx {
namespace {

Value* plus(Translation& node, Value* x, Value* term) {
  return term != nullptr ? node.combine(Function::add, x, term) : x;
}

/// Applies the operator that 'activation' names, as if it had these attributes.
Value* activate(Translation& node, Value* x, std::span<const AttributeProto> parameters) {
  const std::vector<std::string_view> type = node.attributes.strings("activation");
  if (type.empty() || type[0].empty()) return x;
  const auto rows = activation_operators();
  const auto row = std::ranges::find(rows, type[0], &Operator::type);
  require<UnsupportedError>(row != rows.end(), "the activation '", type[0], "' is not supported");
  const ModelFile no_file;
  Attributes attributes(parameters, no_file);
  Translation activation(node, attributes, node.opset, {x}, 1);
  Value* y = row->translate(activation);
  attributes.refuse_unread();
  return y;
}

Value* fused_conv(Translation& node) {
  const bool clips = node.attributes.strings("activation") == std::vector<std::string_view>{"Clip"};
  const std::array names = {clips ? "min" : "alpha", clips ? "max" : "beta"};
  std::vector<AttributeProto> parameters;
  for (const float value :
       node.attributes.reals("activation_params").value_or(std::vector<float>())) {
    require(parameters.size() < names.size(), "no activation has so many parameters");
    parameters.push_back({.name = names.at(parameters.size()), .floats = {value}});
  }
  Value* sum = node.translate_as("Conv", {node.input(0), node.input(1), node.optional_input(2)});
  return activate(node, plus(node, sum, node.optional_input(3)), parameters);
}

Value* fused_gemm(Translation& node) {
  std::vector<AttributeProto> parameters;
  for (const std::string_view name : {"alpha", "beta", "gamma"}) {
    if (const auto value = node.attributes.real(text("activation_", name))) {
      parameters.push_back({.name = name, .floats = {*value}});
    }
  }
  Value* sum = node.translate_as("Gemm", {node.input(0), node.input(1), node.optional_input(2)});
  return activate(node, sum, parameters);
}

Value* fused_matmul(Translation& node) {
  const auto operand = [&](size_t index, std::string_view name) {
    Value* x = node.input(index);
    const bool moves_batch = node.attributes.flag(text("transBatch", name));
    const bool transposes = node.attributes.flag(text("trans", name));
    if ((!moves_batch && !transposes) || rank_of(*x) < 2) return x;
    std::vector<int> order(x->rank());
    std::iota(order.begin(), order.end(), 0);
    // The first axis then holds the rows.
    if (moves_batch) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    if (transposes) std::swap(order[order.size() - 2], order.back());
    return node.transpose(x, order);
  };
  Value* product = node.translate_as("MatMul", {operand(0, "A"), operand(1, "B")});
  const float alpha = node.attributes.real("alpha").value_or(1);
  return alpha == 1 ? product : node.combine(Function::mul, product, node.scalar(alpha));
}

template <bool kWithTanh>
Value* gelu(Translation& node) {
  return add_gelu(node, plus(node, node.input(0), node.optional_input(1)), kWithTanh);
}

Value* quick_gelu(Translation& node) {
  return add_swish(node, node.input(0), node.attributes.real("alpha").value_or(1.702F));
}

/// Inputs: x, the skip, the scale, a shift if it centres, and a bias. Output 3 is their sum.
template <bool kCentres>
Value* skip_normalization(Translation& node) {
  Value* sum =
      plus(node, plus(node, node.input(0), node.optional_input(kCentres ? 4 : 3)), node.input(1));
  node.further_outputs = {nullptr, nullptr, sum};
  LayerNorm op;
  op.epsilon = node.attributes.real("epsilon").value_or(1e-12F);
  op.centres = kCentres;
  return node.add(op, {sum, node.input(2), kCentres ? node.optional_input(3) : nullptr});
}

constexpr auto kFusedOperators = std::to_array<Operator>({
    {"BiasGelu", gelu<false>, kMicrosoft},
    {"FastGelu", gelu<true>, kMicrosoft},
    {"FusedConv", fused_conv, kMicrosoft},
    {"FusedGemm", fused_gemm, kMicrosoft},
    {"FusedMatMul", fused_matmul, kMicrosoft},
    {"Gelu", gelu<false>, kMicrosoft},
    {"QuickGelu", quick_gelu, kMicrosoft},
    {"SkipLayerNormalization", skip_normalization<true>, kMicrosoft},
    {"SkipSimplifiedLayerNormalization", skip_normalization<false>, kMicrosoft},
    {"TransposeMatMul", fused_matmul, kMicrosoft},
});

}  // namespace

std::span<const Operator> fused_operators() { return kFusedOperators; }

}  // namespace dwell::onnx
