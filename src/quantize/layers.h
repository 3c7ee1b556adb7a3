// The layers that can run in 8 bits. Only their inputs and weights are rounded, and all between
// them stays in float: activations, residual sums, norms, and a detector's scores and boxes.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "dwell/quantize.h"
#include "quantize/network.h"

namespace dwell::quantizer {

/// An activation that a layer reads. Its index among the layer's operands is its slot.
struct Operand {
  std::string_view tensor;
  /// The axis that the weights run along. A product of activations has one range, and no axis.
  std::optional<int> axis;
  int64_t channels = 1;
  /// Whether the file leaves their number open.
  bool has_free_channels = false;
  /// Whether it is an image that may be of one pixel, and does not come from a pool.
  bool may_be_unpooled_pixel = false;
};

/// The operand whose channels lie along `axis`.
Operand operand_of(const Network& network, std::string_view tensor, int axis, int64_t channels);

/// A layer's weights, as a row for each output channel. A row holds the taps of each input channel
/// of its group.
struct Filters {
  Tensor stored;
  /// The axis of `stored` for the output channels: 0 or 1.
  int axis = 0;
  int64_t groups = 1;
  /// Empty in a linear layer.
  Shape window;
  Shape dilations;
  bool is_padded = false;
  /// A transposed convolution's output reads only some of the taps.
  bool is_transposed = false;

  int64_t count() const { return stored.shape()[axis]; }
  int64_t length() const { return static_cast<int64_t>(stored.size()) / count(); }
  int64_t taps() const { return element_count(window); }
  /// From the first tap to the last.
  int64_t reach(size_t along) const { return (window[along] - 1) * dilations[along]; }
  bool is_depthwise() const { return groups > 1 && groups == count() && length() == taps(); }
  /// Where the terms of a filter begin among the taps of all input channels.
  int64_t first_term(int64_t filter) const { return filter / (count() / groups) * length(); }
  /// Where a weight lies in `stored`.
  int64_t position(int64_t filter, int64_t term) const;
  std::vector<float> row(int64_t filter) const;
};

struct Layer {
  size_t node = 0;
  std::string name;
  std::vector<Operand> operands;
  std::optional<Filters> filters;
  /// Where a bias can be given, and what it is now.
  std::optional<Network::Use> bias_use;
  std::vector<float> bias;
};

struct Layers {
  std::vector<Layer> candidates;
  std::vector<FloatLayer> others;
};

bool is_layer(const onnx::NodeProto& node);

/// The tensors that depend on a choice among candidates, such as TopK or suppression. The least
/// error may reorder them, so those of two models cannot be compared. The nodes must be sorted.
std::unordered_set<std::string_view> chosen_tensors(const Network& network);

Layers find_layers(const Network& network);

}  // namespace dwell::quantizer
