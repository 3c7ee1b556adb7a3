#include "passes/patterns.h"

#include <algorithm>

#include "ops/math/elementwise.h"
#include "ops/shape/concat.h"
#include "ops/shape/pad.h"

namespace dwell::passes {

bool is_elementwise(const Node& node) {
  return node.as<Elementwise>() != nullptr || node.as<Lookup>() != nullptr;
}

bool joins_channels(const Node& node) {
  const auto* concat = node.as<Concat>();
  return concat != nullptr && node.output()->rank() == 4 && normalize_axis(concat->axis, 4) == 1;
}

bool is_per_tensor(const Value& value) {
  return !value.quantization || value.quantization->scales.size() == 1;
}

double stored_zero(const Value& value) {
  return value.quantization ? value.quantization->zero_points[0] : 0;
}

std::optional<Shape> zero_pads(const Node& node) {
  const auto* pad = node.as<Pad>();
  if (pad == nullptr || pad->mode != Pad::Mode::constant) return std::nullopt;
  const Value& x = *node.inputs[0];
  if (x.rank() != 4 || pad->fill != stored_zero(x)) return std::nullopt;
  if (x.quantization != node.output()->quantization) return std::nullopt;
  std::optional<Shape> pads = known_integers(*node.inputs[1]);
  // A free pad is negative too.
  return pads && std::ranges::min(*pads) >= 0 ? pads : std::nullopt;
}

bool is_image(const Value& value) { return value.rank() == 4 && !is_free(value.shape[1]); }

bool same_shape(const Value& a, const Value& b) {
  return a.has_shape && b.has_shape && a.shape == b.shape;
}

bool is_whole(const SliceRange& range, int64_t size) {
  return range.count == size && (size == 1 || (range.begin == 0 && range.step == 1));
}

std::optional<SliceRange> sliced_channels(const Node& node) {
  if (node.as<Slice>() == nullptr || !is_image(*node.inputs[0])) return std::nullopt;
  const auto ranges = Slice::ranges(node);
  if (!ranges) return std::nullopt;
  for (const int axis : {0, 2, 3}) {
    if (!is_whole((*ranges)[axis], node.inputs[0]->shape[axis])) return std::nullopt;
  }
  return (*ranges)[1];
}

std::optional<Shape> constant_target(const Value& x, const Value& y) {
  if (!y.has_shape || std::ranges::count(y.shape, 0) > 0) return std::nullopt;
  Shape target = y.shape;
  for (int axis = 0; axis < y.rank(); ++axis) {
    if (!is_free(target[axis])) continue;
    target[axis] = axis < x.rank() && x.shape[axis] == y.shape[axis] ? 0 : -1;
  }
  if (std::ranges::count(target, -1) > 1) return std::nullopt;
  return target;
}

}  // namespace dwell::passes
