// What passes ask of values and nodes, to find the places that they can rewrite.
#pragma once

#include <optional>

#include "graph/graph.h"
#include "ops/known.h"
#include "ops/shape/slice.h"

namespace dwell::passes {

/// Whether the node is an Elementwise or a Lookup.
bool is_elementwise(const Node& node);

/// Whether the node is a Concat of images along their channels.
bool joins_channels(const Node& node);

/// Whether the value has one scale at most, so that moving its axes leaves its quantization valid.
bool is_per_tensor(const Value& value);
/// The stored number that stands for 0.
double stored_zero(const Value& value);
/// The pads of a Pad that surrounds an image with zeros and crops nothing.
std::optional<Shape> zero_pads(const Node& node);

/// Whether the value is [N, C, H, W] with a known C.
bool is_image(const Value& value);
/// Whether two values are known to have the same shape.
bool same_shape(const Value& a, const Value& b);
/// Whether `range` takes a whole axis of `size`, in order.
bool is_whole(const SliceRange& range, int64_t size);
/// The range of a Slice that cuts only the channels of an image.
std::optional<SliceRange> sliced_channels(const Node& node);

/// A constant target that gives `x` the shape of `y`. Each free size must stay on its axis, or be
/// the one that is inferred.
std::optional<Shape> constant_target(const Value& x, const Value& y);

}  // namespace dwell::passes
