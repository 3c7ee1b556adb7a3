// Between a tensor's stored elements, of any type, and the real values that they stand for.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "dwell/tensor.h"

namespace dwell {

std::vector<double> real_values(const Tensor& tensor,
                                const std::optional<Quantization>& quantization);

/// Integers round half to even, and saturate.
void store_real_values(std::span<const double> values,
                       const std::optional<Quantization>& quantization, Tensor& tensor);

}  // namespace dwell
