// Edits that ready a float model for quantizing, and keep its results.
#pragma once

#include "quantize/network.h"

namespace dwell::quantizer {

/// Rewrites the operators whose form has changed on the way to `kLeastOpset`, in bodies too.
void raise_opset(const Network& network, GraphEditor& editor);

/// Folds batch norms, and constant factors and offsets for each channel, into the convolutions
/// before them. Their activations then follow those at once.
void fold_channel_arithmetic(const Network& network, GraphEditor& editor);

}  // namespace dwell::quantizer
