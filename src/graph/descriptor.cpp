#include "graph/descriptor.h"

#include <algorithm>
#include <array>

#include "graph/shape.h"

namespace dwell {
namespace {

int64_t block_of(Layout layout) {
  if (layout == Layout::blocked8) return 8;
  return layout == Layout::blocked16 ? 16 : 1;
}

}  // namespace

std::string_view name_of(Layout layout) {
  constexpr std::array kNames = {"planar", "channels_last", "blocked8", "blocked16"};
  return kNames.at(static_cast<size_t>(layout));
}

Descriptor Descriptor::dense(DType dtype, Extents shape, Layout layout) {
  Descriptor result{.dtype = dtype, .shape = shape, .block = block_of(layout)};
  if (layout == Layout::planar) {
    result.pitches.assign(shape.size(), 1);
    for (size_t axis = shape.size(); axis-- > 1;) {
      result.pitches[axis - 1] = result.pitches[axis] * shape[axis];
    }
    return result;
  }
  const int64_t channels = shape[1];
  const int64_t pixel = layout == Layout::channels_last ? channels : result.block;
  const int64_t plane = shape[2] * shape[3] * pixel;
  if (layout == Layout::channels_last) {
    result.pitches = {plane, 1, shape[3] * pixel, pixel};
  } else {
    result.pitches = {plane * ceil_div(channels, result.block), plane, shape[3] * pixel, pixel};
  }
  return result;
}

bool Descriptor::fits(Layout layout) const {
  if (block != block_of(layout)) return false;
  if (layout == Layout::planar) return shape.empty() || shape.back() <= 1 || pitches.back() == 1;
  return shape.size() == 4 && (block > 1 || shape[1] <= 1 || pitches[1] == 1);
}

bool Descriptor::is_dense(Layout layout) const {
  if (!fits(layout)) return false;
  const Extents wanted = dense(dtype, shape, layout).pitches;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && pitches[axis] != wanted[axis]) return false;
  }
  return true;
}

int64_t Descriptor::extent() const {
  if (std::ranges::count(shape, 0) > 0) return 0;
  int64_t end = block;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    end += (shape[axis] - 1) / (axis == 1 ? block : 1) * pitches[axis];
  }
  return end;
}

}  // namespace dwell
