// Convolutions and their constants, as passes cut, join and reorder them.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "graph/graph.h"
#include "ops/nn/conv.h"

namespace dwell::passes {

/// The operator, if the node is a convolution of one input and zero point, with constant weights
/// and bias.
const Conv* as_constant_conv(const Node& node);
/// Whether a convolution has a 1x1 filter and no padding. It may have a stride.
bool is_unpadded_1x1(const Conv& conv);
/// The window of a plain convolution with explicit pads, unless they depend on a free size.
std::optional<WindowAxes> explicit_window(const Node& conv);

/// A new constant with these indices of one axis, and their quantization.
Value* take_indices(Graph& graph, const Value& constant, int axis,
                    std::span<const int64_t> indices);
/// Joins constants of one type along axis 0. Their quantization becomes one pair per index.
Value* stack(Graph& graph, std::span<Value* const> constants);

}  // namespace dwell::passes
