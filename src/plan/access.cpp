#include "plan/access.h"

namespace dwell {
namespace {

bool repeats_elements(const Descriptor& tensor) {
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.shape[axis] > 1 && tensor.pitches[axis] == 0) return true;
  }
  return false;
}

}  // namespace

bool Need::is_met_by(const Descriptor& tensor) const {
  switch (access) {
    case Access::none:
    case Access::any: return true;
    case Access::strided: return tensor.block == 1;
    case Access::pitched: return tensor.fits(layout_for(tensor.shape)) && !repeats_elements(tensor);
    case Access::planar:
    case Access::dense: return tensor.is_dense(layout_for(tensor.shape));
  }
  return false;
}

Layout Need::layout_for(std::span<const int64_t> shape) const {
  if (shape.size() != 4 || access == Access::planar) return Layout::planar;
  return access == Access::strided && layout != Layout::planar ? Layout::channels_last : layout;
}

Descriptor Need::tidy(Descriptor tensor) const {
  const Layout wanted = layout_for(tensor.shape);
  if (!tensor.fits(wanted)) return tensor;
  const Extents& shape = tensor.shape;
  // Walk outwards, so that each idle pitch continues the axis inside it.
  int64_t pitch = tensor.block;
  const auto visit = [&](size_t axis) {
    if (shape[axis] == 1) tensor.pitches[axis] = pitch;
    pitch = tensor.pitches[axis] * ceil_div(shape[axis], axis == 1 ? tensor.block : 1);
  };
  if (wanted == Layout::channels_last) {
    for (const size_t axis : {1, 3, 2, 0}) visit(axis);
  } else {
    for (size_t axis = shape.size(); axis-- > 0;) visit(axis);
  }
  return tensor;
}

Layout layout_of(const Descriptor& tensor) {
  for (const Layout layout : {Layout::channels_last, Layout::blocked8, Layout::blocked16}) {
    if (tensor.fits(layout)) return layout;
  }
  return Layout::planar;
}

}  // namespace dwell
