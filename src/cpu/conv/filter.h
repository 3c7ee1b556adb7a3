#pragma once

#include <cstdint>
#include <vector>

#include "graph/graph.h"

namespace dwell::cpu {

/// A convolution's constants, as the packers read them.
class Filter {
 public:
  explicit Filter(const Node& conv);

  /// One output channel's [C / groups, kH, kW] weights.
  const float* floats(int64_t channel) const {
    return static_cast<const float*>(weights_.data()) + (channel * size_);
  }
  float float_bias(int64_t channel) const {
    return bias_ != nullptr ? static_cast<const float*>(bias_)[channel] : 0;
  }

  // In 8 bits.
  /// One output channel's weights, less their zero point.
  void read_centered(int64_t channel, std::vector<int16_t>& centered) const;
  /// The bias, less what the input's zero point adds through taps whose weights total `sum`, plus
  /// the `shortfall` of a routine's products.
  int32_t integer_bias(int64_t channel, int64_t sum, int64_t shortfall) const;
  float scale(int64_t channel) const;
  /// What to take from a channel's centered weights so that each fits in a signed byte.
  int32_t shift_to_bytes(int64_t channel) const;

 private:
  int32_t zero_point(int64_t channel) const;

  const Node& conv_;
  Tensor weights_;
  const void* bias_ = nullptr;
  int64_t size_;
};

}  // namespace dwell::cpu
