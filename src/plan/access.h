// What a kernel's `Access` asks of a descriptor.
#pragma once

#include "graph/descriptor.h"
#include "plan/kernel.h"

namespace dwell {

/// An access, with the layout that the kernel runs in.
struct Need {
  Access access = Access::dense;
  Layout layout = Layout::planar;

  bool is_met_by(const Descriptor& tensor) const;
  /// The layout in which a dense tensor of this shape meets the need.
  Layout layout_for(std::span<const int64_t> shape) const;
  /// The same tensor as the kernel is shown it. The pitch of an axis of size 1 addresses nothing,
  /// so it becomes what the layout leads the kernel to expect.
  Descriptor tidy(Descriptor tensor) const;
};

/// The layout that a tensor lies in, or planar if it fits none.
Layout layout_of(const Descriptor& tensor);

}  // namespace dwell
