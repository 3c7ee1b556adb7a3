// Quantizers give the input of a depthwise convolution a range for each channel. That arrives here
// as a factor for each channel on both sides of a conversion with one scale, and the weights of the
// convolutions on both sides have a scale for each channel that can take it.
#include <algorithm>
#include <cmath>

#include "graph/tensors.h"
#include "ops/nn/conv.h"
#include "passes/arithmetic.h"
#include "passes/quantized/conversions.h"
#include "passes/quantized/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

using Factors = std::vector<float>;

/// The constants by which a node multiplies the channels of its input 0.
std::optional<Factors> factors_of(const Node* node) {
  const auto* op = node != nullptr ? node->as<Elementwise>() : nullptr;
  if (op == nullptr || op->program != binary(Function::mul).program) return std::nullopt;
  const Value& x = *node->inputs[0];
  return is_image(x) ? channel_floats(*node->inputs[1], x.shape[1]) : std::nullopt;
}

/// Scales each filter by the factor of its group, unless that leaves no valid scale.
bool scale_filters(Graph& graph, Node& conv, const Factors& factors) {
  const Value* stored = stored_weights(conv);
  if (stored == nullptr || stored->quantization->axis != 0) return false;
  const Quantization& old = *stored->quantization;
  const auto filters = static_cast<size_t>(stored->shape[0]);
  Quantization scaled;
  for (size_t filter = 0; filter < filters; ++filter) {
    const size_t index = filter % old.scales.size();
    const float scale = old.scales[index] * factors[filter * factors.size() / filters];
    if (!std::isnormal(scale) || scale < 0) return false;
    scaled.scales.push_back(scale);
    scaled.zero_points.push_back(old.zero_points[index]);
  }
  Value* weights = graph.add(Dequantize(scaled), {graph.add_constant(*stored->constant, scaled)},
                             conv.inputs[Conv::kWeights]->producer->sources, &conv);
  Graph::set_input(conv, Conv::kWeights, weights);
  return true;
}

/// A bound from before the factors as one behind them, if all channels store it as the same byte.
std::optional<float> moved_bound(float bound, const Factors& factors, const Quantization& range) {
  const auto stored = [&](float factor) { return stored_value(bound * factor, range); };
  const auto agrees = [&](float factor) { return stored(factor) == stored(factors[0]); };
  if (!std::ranges::all_of(factors, agrees)) return std::nullopt;
  return real_value(stored(factors[0]), range);
}

void fold_into_producer(Graph& graph, Node& product, const Factors& factors,
                        const Quantization& range) {
  const auto private_feeder = [](const Node& node) {
    return node.inputs[0]->only_user() != nullptr ? node.inputs[0]->producer : nullptr;
  };
  Node* feeder = private_feeder(product);
  const Instruction* clamp = feeder != nullptr ? as_clamp(*feeder) : nullptr;
  Node* conv = clamp != nullptr ? private_feeder(*feeder) : feeder;
  if (conv == nullptr || conv->as<Conv>() == nullptr) return;

  const auto low = moved_bound(clamp != nullptr ? clamp->alpha : 0, factors, range);
  const auto high = moved_bound(clamp != nullptr ? clamp->beta : 0, factors, range);
  const Value* bias = conv->input(Conv::kBias);
  const std::optional<Tensor> offsets = bias != nullptr ? real_constant(*bias) : std::nullopt;
  if (!low || !high || (bias != nullptr && !offsets)) return;
  if (!scale_filters(graph, *conv, factors)) return;
  if (offsets) {
    Factors scaled = to_vector<float>(*offsets);
    std::ranges::transform(scaled, factors, scaled.begin(), std::multiplies());
    Graph::set_input(*conv, Conv::kBias, graph.add_constant(make_tensor(scaled)));
  }
  if (clamp != nullptr) set_op(*feeder, unary(Function::clamp, *low, *high));
  absorb_sources(*conv, product);
  bypass(graph, product, product.inputs[0]);
}

/// The tensors whose channels make up an image.
std::vector<Value*> pieces_of(Value* image) {
  const bool is_joined =
      is_image(*image) && image->producer != nullptr && joins_channels(*image->producer);
  return is_joined ? image->producer->inputs : std::vector{image};
}

void fold_into_reader(Graph& graph, Node& conv) {
  Value* image = conv.inputs[0];
  Factors factors;
  std::vector<Value*> bytes;
  for (const Value* piece : pieces_of(image)) {
    const std::optional<Factors> own = factors_of(piece->producer);
    bytes.push_back(own ? bytes_behind(piece->producer->inputs[0]) : nullptr);
    if (bytes.back() == nullptr || bytes.back()->quantization != bytes[0]->quantization) return;
    factors.insert(factors.end(), own->begin(), own->end());
  }
  if (conv.as<Conv>()->groups != std::ssize(factors) || !scale_filters(graph, conv, factors))
    return;
  for (const Value* piece : pieces_of(image)) inherit_sources(conv, *piece->producer);
  inherit_sources(conv, *image->producer);
  const Dequantize dequantize(bytes[0]->quantization.value());
  Graph::set_input(conv, 0, graph.add(dequantize, {join_channels(graph, bytes, conv)}, {}, &conv));
}

/// The same where each channel has a zero point too, which stays for the convolution to take in.
void fold_into_centred_reader(Graph& graph, Node& conv) {
  const Node* product = conv.inputs[0]->producer;
  const std::optional<Factors> factors = factors_of(product);
  if (!factors || bytes_for(conv, product->inputs[0]).zero_points.empty() ||
      !scale_filters(graph, conv, *factors))
    return;
  inherit_sources(conv, *product);
  Graph::set_input(conv, 0, product->inputs[0]);
}

}  // namespace

void fold_input_ranges(Graph& graph) {
  for (Node* node : graph.snapshot()) {
    if (node->as<Conv>() == nullptr) continue;
    fold_into_reader(graph, *node);
    fold_into_centred_reader(graph, *node);
  }
}

void fold_output_ranges(Graph& graph) {
  for (Node* node : graph.snapshot()) {
    const Quantize* quantize = as_byte_quantize(*node);
    if (quantize == nullptr || node->inputs[0]->only_user() == nullptr) continue;
    Node* product = node->inputs[0]->producer;
    const std::optional<Factors> factors = factors_of(product);
    if (factors && !factors->empty()) {
      fold_into_producer(graph, *product, *factors, quantize->quantization);
    }
  }
}

}  // namespace dwell::passes
