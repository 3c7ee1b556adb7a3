#pragma once

#include <string>
#include <vector>

#include "quantize/judge.h"
#include "quantize/qdq.h"

namespace dwell::quantizer {

/// A model with some layers in 8 bits, and how it fares.
struct Choice {
  std::string file;
  std::vector<OutputError> errors;
  /// Those that Dwell would not run in 8 bits.
  std::vector<FloatLayer> unsuited;
  /// The worst first.
  std::vector<FloatLayer> harmful;
};

/// Keeps as few layers in float as it can, the most harmful first, until the bound holds.
Choice choose_layers(std::span<const Layer> layers, QdqWriter& writer, const Judge& judge,
                     double max_error, const Workers& workers);

}  // namespace dwell::quantizer
