#include "cpu/conv/filter.h"

#include <algorithm>

#include "cpu/conv/finish.h"
#include "ops/nn/conv.h"

namespace dwell::cpu {

Filter::Filter(const Node& conv)
    : conv_(conv),
      weights_(conv.inputs[Conv::kWeights]->constant_elements()),
      size_(element_count(std::span(conv.inputs[Conv::kWeights]->shape).subspan(1))) {
  if (const Value* bias = conv.input(Conv::kBias)) bias_ = bias->constant->data();
}

int32_t Filter::zero_point(int64_t channel) const {
  const auto& zero_points = conv_.inputs[Conv::kWeights]->quantization->zero_points;
  return zero_points[zero_points.size() > 1 ? channel : 0];
}

void Filter::read_centered(int64_t channel, std::vector<int16_t>& centered) const {
  centered.resize(size_);
  const auto read = [&, zero = zero_point(channel)](const auto* all) {
    const auto* weights = all + (channel * size_);
    std::transform(weights, weights + size_, centered.begin(),
                   [=](int weight) { return static_cast<int16_t>(weight - zero); });
  };
  if (conv_.inputs[Conv::kWeights]->dtype == DType::u8) {
    read(static_cast<const uint8_t*>(weights_.data()));
  } else {
    read(static_cast<const int8_t*>(weights_.data()));
  }
}

int32_t Filter::integer_bias(int64_t channel, int64_t sum, int64_t shortfall) const {
  const int64_t bias = bias_ != nullptr ? static_cast<const int32_t*>(bias_)[channel] : 0;
  // This may wrap, as may the sums on their way: the total is still exact.
  return static_cast<int32_t>(bias + shortfall - (sum * input_zero_point(conv_, channel)));
}

float Filter::scale(int64_t channel) const {
  const float scale = requantization_scale(conv_, channel);
  return conv_.as<Conv>()->dequantizes ? scale : std::min(scale, kLargestUsefulScale);
}

int32_t Filter::shift_to_bytes(int64_t channel) const {
  return (conv_.inputs[Conv::kWeights]->dtype == DType::u8 ? 128 : 0) - zero_point(channel);
}

}  // namespace dwell::cpu
