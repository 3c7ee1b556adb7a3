// Descriptors of the same memory under another shape. Each function gives nothing where the
// addressing rule cannot express the result.
#pragma once

#include <optional>
#include <span>

#include "graph/descriptor.h"
#include "ops/shape/slice.h"

namespace dwell {

/// The same addresses without blocks, which is possible if the channels lie in one run.
std::optional<Descriptor> unblocked(Descriptor tensor);
std::optional<Descriptor> reshaped(const Descriptor& tensor, const Shape& shape);
/// Axis i of the result is axis `order[i]`.
std::optional<Descriptor> transposed(const Descriptor& tensor, std::span<const int> order);
/// The step is positive. A blocked tensor stays blocked, so its channels are cut only at blocks.
std::optional<Descriptor> sliced(Descriptor tensor, int axis, const SliceRange& range);
std::optional<Descriptor> expanded(const Descriptor& tensor, const Shape& shape);

/// Whether each element lies at the same offset in both, whatever their buffers.
bool same_offsets(const Descriptor& a, const Descriptor& b);

}  // namespace dwell
