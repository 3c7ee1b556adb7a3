#include "plan/pitches.h"

#include <utility>

#include "graph/shape.h"

namespace dwell {
namespace {

/// Fills `to_pitches`, from the innermost axis outwards. Source axes are merged only when an axis
/// of the result straddles them, which needs them to continue one another in memory.
bool regroup(std::span<const int64_t> from, std::span<const int64_t> from_pitches,
             std::span<const int64_t> to, std::span<int64_t> to_pitches) {
  size_t next = from.size();
  int64_t run = 1;
  int64_t pitch = 1;
  for (size_t axis = to.size(); axis-- > 0;) {
    while (run % to[axis] != 0) {
      if (from[--next] == 1) continue;
      if (run == 1) pitch = from_pitches[next];
      if (from_pitches[next] != pitch * run) return false;
      run *= from[next];
    }
    to_pitches[axis] = pitch;
    pitch *= to[axis];
    run /= to[axis];
  }
  return true;
}

}  // namespace

std::optional<Descriptor> unblocked(Descriptor tensor) {
  if (tensor.block == 1) return tensor;
  if (tensor.shape[1] > tensor.block && tensor.pitches[1] != tensor.block) return std::nullopt;
  tensor.block = 1;
  tensor.pitches[1] = 1;
  return tensor;
}

std::optional<Descriptor> reshaped(const Descriptor& tensor, const Shape& shape) {
  const bool stays_blocked = tensor.block > 1 && shape.size() == 4 && shape[0] == tensor.shape[0] &&
                             shape[1] == tensor.shape[1];
  std::optional<Descriptor> result = stays_blocked ? tensor : unblocked(tensor);
  if (!result) return std::nullopt;
  const size_t kept = stays_blocked ? 2 : 0;
  const Shape old_pitches = result->pitches;
  result->shape = shape;
  result->pitches.resize(shape.size());
  if (!regroup(std::span(tensor.shape).subspan(kept), std::span(old_pitches).subspan(kept),
               std::span(shape).subspan(kept), std::span(result->pitches).subspan(kept))) {
    return std::nullopt;
  }
  return result;
}

std::optional<Descriptor> transposed(const Descriptor& tensor, std::span<const int> order) {
  const std::optional<Descriptor> source =
      tensor.block > 1 && order[1] == 1 ? tensor : unblocked(tensor);
  if (!source) return std::nullopt;
  Descriptor result = *source;
  for (size_t axis = 0; axis < order.size(); ++axis) {
    result.shape[axis] = source->shape[order[axis]];
    result.pitches[axis] = source->pitches[order[axis]];
  }
  return result;
}

std::optional<Descriptor> sliced(Descriptor tensor, int axis, const SliceRange& range) {
  const int64_t block = axis == 1 ? tensor.block : 1;
  const int64_t step = range.count > 1 ? range.step : 1;
  if (block > 1 && (range.begin % block != 0 || step != 1)) return std::nullopt;
  tensor.offset += range.begin / block * tensor.pitches[axis];
  tensor.shape[axis] = range.count;
  tensor.pitches[axis] *= step;
  return tensor;
}

std::optional<Descriptor> expanded(const Descriptor& tensor, const Shape& shape) {
  std::optional<Descriptor> result = unblocked(tensor);
  if (!result) return std::nullopt;
  Shape pitches(shape.size(), 0);
  const size_t added = shape.size() - tensor.shape.size();
  for (size_t axis = added; axis < shape.size(); ++axis) {
    if (tensor.shape[axis - added] == shape[axis]) pitches[axis] = result->pitches[axis - added];
  }
  result->shape = shape;
  result->pitches = pitches;
  return result;
}

bool same_offsets(const Descriptor& a, const Descriptor& b) {
  if (a.dtype != b.dtype || a.shape != b.shape || a.offset != b.offset) return false;
  if (a.block != b.block) {
    const auto plain_a = unblocked(a);
    const auto plain_b = unblocked(b);
    return plain_a && plain_b && same_offsets(*plain_a, *plain_b);
  }
  for (size_t axis = 0; axis < a.shape.size(); ++axis) {
    const bool is_used = a.shape[axis] > (axis == 1 ? a.block : 1);
    if (is_used && a.pitches[axis] != b.pitches[axis]) return false;
  }
  return true;
}

}  // namespace dwell
