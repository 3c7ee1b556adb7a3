#include "quantize/layers.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "base/errors.h"
#include "formats/onnx/body.h"
#include "graph/tensors.h"

namespace dwell::quantizer {
namespace {

/// Why a layer stays in float, or empty.
using Objection = std::string_view;

/// Shorter sums gain nothing, and are often arithmetic on coordinates.
constexpr int64_t kFewestTerms = 8;
constexpr Objection kTooShort = "its sums are too short to gain";
constexpr Objection kUnknownBias = "its bias is not a constant for each channel";

/// Whether there is a layer in the function that the node calls, or in its bodies.
bool holds_layers(const Network& network, const onnx::NodeProto& outer) {
  std::unordered_set<const onnx::FunctionProto*> called;
  std::vector pending = {&outer};
  const auto enter = [&](const std::vector<onnx::NodeProto>& nodes) {
    for (const onnx::NodeProto& node : nodes) pending.push_back(&node);
  };
  while (!pending.empty()) {
    const onnx::NodeProto& node = *pending.back();
    pending.pop_back();
    if (&node != &outer && is_layer(node)) return true;
    const auto function = network.proto().functions.find(onnx::function_key(node));
    if (function != network.proto().functions.end() && called.insert(&function->second).second) {
      enter(function->second.nodes);
    }
    for (const onnx::AttributeProto& attribute : node.attributes) {
      if (attribute.graph) enter(attribute.graph->nodes);
    }
  }
  return false;
}

std::unordered_set<std::string_view> tensors_behind_outputs(const Network& network) {
  std::unordered_set<std::string_view> needed;
  for (const onnx::ValueInfoProto& output : network.proto().graph.outputs)
    needed.insert(output.name);
  for (const onnx::NodeProto& node : std::views::reverse(network.nodes())) {
    if (std::ranges::none_of(node.outputs, [&](auto output) { return needed.contains(output); }))
      continue;
    for (const std::string_view input : onnx::names_read_by(node)) {
      if (!input.empty()) needed.insert(input);
    }
  }
  return needed;
}

bool reads_distribution(const Network& network, std::string_view tensor) {
  const onnx::NodeProto* node = network.producer(tensor);
  while (node != nullptr && is_any(*node, {"Reshape", "Transpose"})) {
    node = network.producer(node->inputs[0]);
  }
  return node != nullptr && is_any(*node, {"Softmax"});
}

/// Takes a constant row, or an absent input, as the bias.
bool take_bias(const Network& network, Network::Use use, Layer& layer) {
  const int64_t count = layer.filters->count();
  const std::string_view tensor = input_of(network.nodes()[use.node], use.slot);
  const std::optional<Tensor> bias = network.weights(tensor);
  const bool is_row = bias && (bias->shape() == Shape{count} || bias->shape() == Shape{1, count});
  if (!is_row && !tensor.empty()) return false;
  layer.bias_use = use;
  layer.bias = bias ? to_vector<float>(*bias) : std::vector<float>(count);
  return true;
}

Objection describe_convolution(const Network& network, const onnx::NodeProto& node, Layer& layer) {
  Filters& filters = *layer.filters;
  const Shape& sizes = filters.stored.shape();
  filters.is_transposed = node.op_type == "ConvTranspose";
  filters.axis = filters.is_transposed ? 1 : 0;
  filters.groups = integer_attribute(node, "group", 1);
  if (filters.is_transposed && filters.groups != 1) return "it is transposed, and has groups";
  filters.window.assign(sizes.begin() + 2, sizes.end());
  const onnx::AttributeProto* dilations = find_attribute(node, "dilations");
  if (dilations != nullptr) filters.dilations = dilations->integers;
  filters.dilations.resize(filters.window.size(), 1);
  const onnx::AttributeProto* pads = find_attribute(node, "pads");
  filters.is_padded =
      text_attribute(node, "auto_pad", "").starts_with("SAME") ||
      (pads != nullptr && std::ranges::any_of(pads->integers, [](int64_t pad) { return pad > 0; }));
  layer.operands = {
      operand_of(network, node.inputs[0], 1, sizes[1 - filters.axis] * filters.groups)};
  return take_bias(network, {layer.node, 2}, layer) ? "" : kUnknownBias;
}

Objection describe_linear(const Network& network, const onnx::NodeProto& node, Layer& layer) {
  Filters& filters = *layer.filters;
  const int rank = static_cast<int>(network.shape(node.inputs[0])->size());
  if (filters.stored.shape().size() != 2 || rank < 2) return "it is not rows times one matrix";
  if (integer_attribute(node, "transA", 0) != 0 || real_attribute(node, "alpha", 1) != 1 ||
      real_attribute(node, "beta", 1) != 1) {
    return "it transposes its input, or has a factor";
  }
  filters.axis = integer_attribute(node, "transB", 0) != 0 ? 0 : 1;
  if (filters.length() < kFewestTerms) return kTooShort;
  layer.operands = {operand_of(network, node.inputs[0], rank - 1, filters.length())};
  if (node.op_type == "Gemm") return take_bias(network, {layer.node, 2}, layer) ? "" : kUnknownBias;
  const std::optional<Network::Use> use = network.only_use(node.outputs[0]);
  if (use && is_any(network.nodes()[use->node], {"Add"})) {
    take_bias(network, {use->node, 1 - use->slot}, layer);
  }
  return "";
}

Objection describe_product(const Network& network, const onnx::NodeProto& node, Layer& layer) {
  const Shape& left = *network.shape(node.inputs[0]);
  const Shape* right = network.shape(node.inputs[1]);
  if (right == nullptr || left.size() < 2 || right->size() < 2) return "it is not two matrices";
  if (!is_free(left.back()) && left.back() < kFewestTerms) return kTooShort;
  // The mean of longer rows is less than four steps.
  constexpr int64_t kMostProbabilities = 64;
  if (reads_distribution(network, node.inputs[0]) &&
      (is_free(left.back()) || left.back() > kMostProbabilities)) {
    return "most of its probabilities would round to 0";
  }
  layer.operands = {{node.inputs[0]}, {node.inputs[1]}};
  return "";
}

Objection describe(const Network& network, const onnx::NodeProto& node, Layer& layer) {
  const std::string_view x = node.inputs[0];
  if (!network.varies(x)) return "its first input is a constant";
  if (network.dtype(x) != DType::f32) return "it does not work in float32, which the export needs";
  if (network.shape(x) == nullptr) return "the rank of its input is not known";
  if (node.op_type == "MatMul" && network.varies(node.inputs[1])) {
    return describe_product(network, node, layer);
  }
  const std::optional<Tensor> weights = network.weights(node.inputs[1]);
  if (!weights || weights->size() == 0) return "its weights are not constants";
  layer.filters = Filters{.stored = *weights};
  const Objection objection = node.op_type.starts_with("Conv")
                                  ? describe_convolution(network, node, layer)
                                  : describe_linear(network, node, layer);
  const auto is_finite = [](float value) { return std::isfinite(value); };
  require(std::ranges::all_of(weights->elements<float>(), is_finite) &&
              std::ranges::all_of(layer.bias, is_finite),
          "node '", layer.name, "' (", node.op_type, ") has a NaN or an infinity in its weights");
  if (objection.empty() && layer.filters->count() == 1 && reads_distribution(network, x)) {
    return "it takes the mean of a distribution, as for a box";
  }
  return objection;
}

}  // namespace

int64_t Filters::position(int64_t filter, int64_t term) const {
  if (axis == 0) return (filter * length()) + term;
  const int64_t run = static_cast<int64_t>(stored.size()) / stored.shape()[0] / count();
  return (((term / run * count()) + filter) * run) + (term % run);
}

std::vector<float> Filters::row(int64_t filter) const {
  std::vector<float> weights(length());
  for (int64_t term = 0; float& weight : weights) {
    weight = stored.elements<float>()[position(filter, term++)];
  }
  return weights;
}

Operand operand_of(const Network& network, std::string_view tensor, int axis, int64_t channels) {
  const Shape& shape = *network.shape(tensor);
  const auto may_be_one = [](int64_t size) { return size == 1 || is_free(size); };
  const onnx::NodeProto* producer = network.producer(tensor);
  const bool is_pooled = producer == nullptr || producer->op_type.ends_with("Pool") ||
                         producer->op_type.starts_with("Reduce");
  return {.tensor = tensor,
          .axis = axis,
          .channels = channels,
          .has_free_channels = is_free(shape[axis]),
          .may_be_unpooled_pixel = !is_pooled && axis == 1 && shape.size() > 2 &&
                                   std::all_of(shape.begin() + 2, shape.end(), may_be_one)};
}

bool is_layer(const onnx::NodeProto& node) {
  return is_any(node, {"Conv", "ConvTranspose", "Gemm", "MatMul"});
}

std::unordered_set<std::string_view> chosen_tensors(const Network& network) {
  std::unordered_set<std::string_view> inexact;
  std::unordered_set<std::string_view> chosen;
  for (const onnx::NodeProto& node : network.nodes()) {
    const std::vector<std::string_view> inputs = onnx::names_read_by(node);
    const auto reads = [&](const std::unordered_set<std::string_view>& tensors) {
      return std::ranges::any_of(inputs, [&](auto input) { return tensors.contains(input); });
    };
    const bool chooses =
        reads(inexact) && is_any(node, {"ArgMax", "ArgMin", "Compress", "Hardmax", "Loop",
                                        "NonMaxSuppression", "NonZero", "TopK", "Unique"});
    const bool is_chosen = chooses || reads(chosen);
    const bool is_inexact = is_layer(node) || (reads(inexact) && !is_any(node, {"Shape", "Size"}));
    for (const std::string_view output : node.outputs) {
      if (is_chosen && !output.empty()) chosen.insert(output);
      if (is_inexact && !output.empty()) inexact.insert(output);
    }
  }
  return chosen;
}

Layers find_layers(const Network& network) {
  const std::unordered_set<std::string_view> chosen = chosen_tensors(network);
  const std::unordered_set<std::string_view> needed = tensors_behind_outputs(network);
  Layers layers;
  for (size_t index = 0; index < network.nodes().size(); ++index) {
    const onnx::NodeProto& node = network.nodes()[index];
    Layer layer{.node = index, .name = std::string(node.name)};
    Objection objection;
    if (holds_layers(network, node)) {
      objection = "its layers lie in a function, a branch or a loop";
    } else if (is_any(node, {"Attention", "DeformConv", "Einsum", "GRU", "LSTM", "RNN"})) {
      objection = "its operator has no form in 8 bits";
    } else if (!is_layer(node) || !network.varies(node.outputs[0]) ||
               !needed.contains(node.outputs[0])) {
      continue;
    } else if (chosen.contains(node.outputs[0])) {
      objection = "it follows a choice among candidates, where its error cannot be measured";
    } else {
      objection = describe(network, node, layer);
    }
    if (objection.empty()) {
      layers.candidates.push_back(std::move(layer));
    } else {
      layers.others.push_back({layer.name, std::string(objection)});
    }
  }
  return layers;
}

}  // namespace dwell::quantizer
