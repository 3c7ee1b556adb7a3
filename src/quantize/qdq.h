#pragma once

#include <span>
#include <string>
#include <vector>

#include "quantize/ranges.h"
#include "quantize/rounding.h"

namespace dwell::quantizer {

/// Writes a calibrated network with any choice of its layers in 8 bits, as QuantizeLinear and
/// DequantizeLinear nodes around its float operators.
///
/// A Mul brings an activation to its steps, and the conversions behind it have scales of 1. Scales
/// for each channel on the conversions would not do: only a depthwise layer can take them, and ONNX
/// Runtime fuses a convolution with such a conversion behind it into a node that then fails.
class QdqWriter {
 public:
  QdqWriter(const Network& network, std::span<const Layer> layers,
            std::vector<LayerStatistics> statistics, Feed sample, const Workers& workers);

  std::string write(const std::vector<bool>& is_quantized);

 private:
  /// Most steps stay the same from one choice of layers to the next, and rounding is slow.
  struct Rounding {
    std::vector<float> steps;
    RoundedLayer layer;
  };

  void write_group(GraphEditor& editor, const Group& group, const Ranges& ranges) const;

  const Network& network_;
  std::span<const Layer> layers_;
  std::vector<LayerStatistics> statistics_;
  Feed sample_;
  const Workers& workers_;
  std::vector<Rounding> roundings_;
};

}  // namespace dwell::quantizer
