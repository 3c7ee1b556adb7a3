#include "gpu/code/context.h"

#include <algorithm>
#include <cmath>

#include "graph/tensors.h"
#include "ops/nn/conv.h"

namespace dwell::gpu {

bool has_sensitive_filters(const Plan& plan) {
  constexpr float kHighestGain = 20;
  if (plan.precision != Precision::f16) return false;
  for (const Node& node : plan.graph.nodes()) {
    if (node.as<Conv>() == nullptr) continue;
    const Value& weights = *node.inputs[Conv::kWeights];
    if (!weights.constant || weights.dtype != DType::f32 || weights.shape[1] != 1) continue;
    const int64_t taps = weights.shape[2] * weights.shape[3];
    float gain = 0;
    for (int64_t index = 0; const float weight : weights.constant->elements<float>()) {
      gain = (index++ % taps == 0 ? 0 : gain) + std::abs(weight);
      if (gain > kHighestGain) return true;
    }
  }
  return false;
}

bool has_quantized_layers(const Plan& plan) {
  return std::ranges::any_of(plan.graph.nodes(), [](const Node& node) {
    return is_8bit(node.output()->dtype) && node.output()->quantization;
  });
}

}  // namespace dwell::gpu
