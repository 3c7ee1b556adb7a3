#include "ops/nn/conv.h"
#include "passes/quantized/conversions.h"
#include "passes/quantized/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

/// The constant that the only user of a convolution's result adds to each channel.
std::optional<Tensor> added_bias(const Value& result) {
  const Node* user = result.only_user();
  const auto* sum = user != nullptr ? user->as<Elementwise>() : nullptr;
  if (sum == nullptr || sum->program != binary(Function::add).program) return std::nullopt;
  const Value& bias = *user->inputs[user->inputs[0] == &result ? 1 : 0];
  const int64_t channels = result.shape[1];
  if (bias.shape != Shape{1, channels, 1, 1} && bias.shape != Shape{channels, 1, 1}) {
    return std::nullopt;
  }
  const std::optional<Tensor> elements = real_constant(bias);
  return elements ? std::optional(elements->reshaped({channels})) : std::nullopt;
}

}  // namespace

void absorb_biases(Graph& graph) {
  for (Node* node : graph.snapshot()) {
    const auto* conv = node->as<Conv>();
    if (conv == nullptr || node->input(Conv::kBias) != nullptr || !conv->epilogue.empty()) continue;
    if (bytes_for(*node, node->inputs[0]).bytes == nullptr) continue;
    if (const std::optional<Tensor> bias = added_bias(*node->output())) {
      Node& sum = *node->output()->only_user();
      Graph::set_input(*node, Conv::kBias, graph.add_constant(*bias));
      supersede(graph, sum, node->output());
    }
  }
}

}  // namespace dwell::passes
