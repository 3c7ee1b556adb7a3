#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "graph/tensors.h"
#include "quantize/prepare.h"

namespace dwell::quantizer {
namespace {

using Channels = std::vector<double>;

/// x * factor + offset.
struct Affine {
  Channels factors;
  Channels offsets;

  explicit Affine(int64_t channels) : factors(channels, 1), offsets(channels, 0) {}
};

/// A constant that varies only along the channels of a tensor of this shape.
std::optional<Channels> along_channels(const std::optional<Tensor>& constant, const Shape& shape) {
  if (!constant || constant->shape().size() > shape.size()) return std::nullopt;
  const Channels elements = to_vector<double>(*constant);
  if (elements.size() == 1) return Channels(shape[1], elements[0]);
  const int64_t axis = 1 - (std::ssize(shape) - std::ssize(constant->shape()));
  const bool fits =
      axis >= 0 && constant->shape()[axis] == shape[1] && std::ssize(elements) == shape[1];
  return fits ? std::optional(elements) : std::nullopt;
}

std::optional<Affine> batch_norm_of(const Network& network, const onnx::NodeProto& node,
                                    int64_t channels) {
  std::array<Channels, 4> statistics;
  for (size_t index = 0; index < statistics.size(); ++index) {
    const std::optional<Tensor> given = network.weights(input_of(node, index + 1));
    if (!given || given->shape() != Shape{channels}) return std::nullopt;
    statistics[index] = to_vector<double>(*given);
  }
  const auto& [scale, bias, mean, variance] = statistics;
  const double epsilon = real_attribute(node, "epsilon", 1e-5F);
  Affine affine(channels);
  for (int64_t channel = 0; channel < channels; ++channel) {
    affine.factors[channel] = scale[channel] / std::sqrt(variance[channel] + epsilon);
    affine.offsets[channel] = bias[channel] - (mean[channel] * affine.factors[channel]);
  }
  return affine;
}

/// What the node of `use` does to a tensor of this shape.
std::optional<Affine> affine_of(const Network& network, Network::Use use, const Shape& shape) {
  const onnx::NodeProto& node = network.nodes()[use.node];
  if (node.outputs.size() != 1) return std::nullopt;
  if (is_any(node, {"BatchNormalization"}) && use.slot == 0) {
    return batch_norm_of(network, node, shape[1]);
  }
  if (!is_any(node, {"Add", "Mul"})) return std::nullopt;
  auto operand = along_channels(network.weights(node.inputs[1 - use.slot]), shape);
  if (!operand) return std::nullopt;
  Affine affine(shape[1]);
  (node.op_type == "Mul" ? affine.factors : affine.offsets) = std::move(*operand);
  return affine;
}

void fold(const Network& network, GraphEditor& editor, size_t index) {
  const onnx::NodeProto& conv = network.nodes()[index];
  const bool is_transposed = conv.op_type == "ConvTranspose";
  const std::optional<Tensor> weights = network.weights(conv.inputs[1]);
  const std::optional<Tensor> bias = network.weights(input_of(conv, 2));
  const Shape* shape = network.shape(conv.outputs[0]);
  if (!weights || weights->size() == 0 || shape == nullptr ||
      (!bias && !input_of(conv, 2).empty()) ||
      (is_transposed && integer_attribute(conv, "group", 1) != 1)) {
    return;
  }
  const int64_t channels = (*shape)[1];
  Affine whole(channels);
  if (bias) whole.offsets = to_vector<double>(*bias);
  std::string_view result = conv.outputs[0];
  while (const std::optional<Network::Use> use = network.only_use(result)) {
    const std::optional<Affine> next = affine_of(network, *use, *shape);
    if (!next) break;
    for (int64_t channel = 0; channel < channels; ++channel) {
      whole.factors[channel] *= next->factors[channel];
      whole.offsets[channel] *= next->factors[channel];
      whole.offsets[channel] += next->offsets[channel];
    }
    result = network.nodes()[use->node].outputs[0];
    editor.node(use->node).outputs.clear();
  }
  if (result == conv.outputs[0]) return;

  std::vector<float> scaled = to_vector<float>(*weights);
  const int64_t run = dense_pitches(weights->shape())[is_transposed ? 1 : 0];
  for (int64_t position = 0; float& weight : scaled) {
    weight = static_cast<float>(weight * whole.factors[position++ / run % channels]);
  }
  EditedNode& node = editor.node(index);
  const std::string name = node.inputs[1];
  const std::vector<float> offsets(whole.offsets.begin(), whole.offsets.end());
  node.set_input(1, editor.add_constant(name + "_folded", make_tensor(weights->shape(), scaled)));
  node.set_input(2, editor.add_constant(name + "_bias", make_tensor(offsets)));
  node.outputs = {std::string(result)};
}

}  // namespace

void fold_channel_arithmetic(const Network& network, GraphEditor& editor) {
  for (size_t index = 0; index < network.nodes().size(); ++index) {
    if (is_any(network.nodes()[index], {"Conv", "ConvTranspose"})) fold(network, editor, index);
  }
}

}  // namespace dwell::quantizer
