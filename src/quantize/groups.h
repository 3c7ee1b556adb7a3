// Concatenations, shuffles, max pools and their kin only select elements, so they can work on
// bytes. A group is some tensors that are rounded once, with one zero point, and the
// layers that read them, directly or through such selections.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "quantize/layers.h"
#include "quantize/workers.h"

namespace dwell::quantizer {

struct Group {
  static constexpr int64_t kPadding = -1;

  struct Reader {
    size_t layer = 0;
    size_t slot = 0;
    /// For each channel of the operand, its number among the channels of all sources.
    std::vector<int64_t> origins;
  };

  std::vector<Operand> sources;
  /// Indices of nodes.
  std::vector<size_t> selections;
  std::vector<Reader> readers;

  int64_t channels() const;
};

/// The largest groups for these of the layers. Selections that a float layer needs stay in float.
std::vector<Group> find_groups(const Network& network, std::span<const Layer> layers,
                               const std::vector<bool>& is_quantized, const Feed& sample,
                               const Workers& workers);

}  // namespace dwell::quantizer
