#include <algorithm>
#include <cmath>
#include <limits>
#include <string_view>
#include <utility>

#include "graph/tensors.h"
#include "ops/nn/conv.h"
#include "passes/quantized/conversions.h"
#include "passes/quantized/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

template <class T>
T of_channel(const std::vector<T>& parameters, int64_t channel) {
  return parameters[parameters.size() == 1 ? 0 : channel];
}

/// The bias in double precision, which holds an int32 times a scale without loss of a step.
std::optional<std::vector<double>> real_bias(const Node& conv, int64_t channels) {
  const Value* bias = conv.input(Conv::kBias);
  if (bias == nullptr) return std::vector<double>(channels);
  if (bias->constant) return to_vector<double>(*bias->constant);
  const auto* op = made_by<Dequantize>(bias);
  if (op == nullptr) return std::nullopt;
  const std::optional<Tensor>& stored = bias->producer->inputs[0]->constant;
  if (!stored) return std::nullopt;
  std::vector<double> values = to_vector<double>(*stored);
  for (int64_t channel = 0; channel < channels; ++channel) {
    values[channel] = (values[channel] - of_channel(op->quantization.zero_points, channel)) *
                      of_channel(op->quantization.scales, channel);
  }
  return values;
}

/// The least and the greatest sum of products that any input can give one output channel.
template <class T>
std::pair<double, double> sum_range(std::span<const T> filter, int32_t filter_zero,
                                    int32_t input_zero) {
  int64_t positive = 0;
  int64_t negative = 0;
  for (const T weight : filter) {
    positive += std::max(weight - filter_zero, 0);
    negative += std::min(weight - filter_zero, 0);
  }
  const int64_t lowest = -input_zero;
  const int64_t highest = kByteValues - 1 - input_zero;
  return {positive * lowest + negative * highest, positive * highest + negative * lowest};
}

/// The bias in steps of the accumulator, unless some input could overflow that.
std::optional<Tensor> integer_bias(const std::vector<double>& bias, const Quantization& input,
                                   std::span<const int32_t> zero_points, const Tensor& weights,
                                   const Quantization& filters) {
  const size_t length = weights.size() / bias.size();
  std::vector<int32_t> steps;
  for (int64_t channel = 0; channel < std::ssize(bias); ++channel) {
    const auto range_as = [&]<class T>(T) {
      return sum_range(weights.elements<T>().subspan(channel * length, length),
                       of_channel(filters.zero_points, channel),
                       zero_points.empty() ? input.zero_points[0] : zero_points[channel]);
    };
    const float step = input.scales[0] * of_channel(filters.scales, channel);
    const double offset = std::nearbyint(bias[channel] / step);
    const auto fits = [&](std::pair<double, double> range) {
      return offset + range.first >= std::numeric_limits<int32_t>::min() &&
             offset + range.second <= std::numeric_limits<int32_t>::max();
    };
    // Few layers are long enough for their actual weights to matter.
    const double most = static_cast<double>(length) * (kByteValues - 1) * (kByteValues - 1);
    if (!fits({-most, most}) &&
        !fits(weights.dtype() == DType::i8 ? range_as(int8_t{}) : range_as(uint8_t{}))) {
      return std::nullopt;
    }
    steps.push_back(static_cast<int32_t>(offset));
  }
  return make_tensor(steps);
}

/// Whether each bias is a whole number of the accumulator's steps, but for float32's rounding.
bool lies_on_steps(const std::vector<double>& bias, const Quantization& input,
                   const Quantization& filters) {
  for (int64_t channel = 0; channel < std::ssize(bias); ++channel) {
    const double steps = bias[channel] / (input.scales[0] * of_channel(filters.scales, channel));
    if (!(std::abs(steps - std::nearbyint(steps)) <= 2e-7 * std::abs(steps))) return false;
  }
  return true;
}

/// Replaces `last`, which is the convolution's Quantize or else the convolution itself. Returns why
/// it stays in float, or nothing once it is folded.
std::string_view fold(Graph& graph, Node& conv, Node& last) {
  auto [x, zero_points] = bytes_for(conv, conv.inputs[0]);
  Value* weights = stored_weights(conv);
  if (weights == nullptr) return "its weights are not 8-bit constants";
  const Quantization& input = x->quantization.value();
  const Quantization& filters = weights->quantization.value();
  if (filters.axis != 0) return "the scales of its weights are not per output channel";
  Conv op = *conv.as<Conv>();
  op.dequantizes = &last == &conv;
  op.zero_points = std::move(zero_points);
  const float largest = input.scales[0] * std::ranges::max(filters.scales) /
                        (op.dequantizes ? 1 : last.as<Quantize>()->quantization.scales[0]);
  if (!std::isfinite(largest)) return "the ratio of its scales is beyond float32";
  const int64_t channels = weights->shape[0];
  const auto real = real_bias(conv, channels);
  if (!real) return "its bias is not a constant";
  // A float result would show the rounding of a bias.
  const bool adds_later = op.dequantizes && !lies_on_steps(*real, input, filters);
  const auto bias = integer_bias(adds_later ? std::vector<double>(channels) : *real, input,
                                 op.zero_points, weights->constant.value(), filters);
  if (!bias) return "its int32 accumulator could overflow";

  Value* result = graph.add(op, {x, weights, graph.add_constant(*bias)}, conv.sources, &conv);
  for (const Value* operand : conv.inputs) {
    if (operand != nullptr && operand->producer != nullptr) {
      absorb_sources(*result->producer, *operand->producer);
    }
  }
  if (adds_later) {
    const Tensor offsets = make_tensor<float>({1, channels, 1, 1}, {real->begin(), real->end()});
    result = graph.add(binary(Function::add), {result, graph.add_constant(offsets)}, {}, &conv);
  }
  supersede(graph, last, result);
  return {};
}

bool convolves_bytes(const Node* node) {
  return node != nullptr && node->as<Conv>() != nullptr &&
         bytes_for(*node, node->inputs[0]).bytes != nullptr && node->output()->shape[1] != 0;
}

}  // namespace

void fold_integer_convs(Graph& graph) {
  for (Node* node : graph.snapshot()) {
    Node* conv = quantized_by(*node);
    if (convolves_bytes(conv)) conv->note = fold(graph, *conv, *node);
  }
  for (Node* node : graph.snapshot()) {
    if (convolves_bytes(node) && node->note.empty()) node->note = fold(graph, *node, *node);
  }
}

}  // namespace dwell::passes
