// One addressing rule for every tensor in memory. The element at index i lies at
//   offset + sum(i[axis] * pitches[axis])
// except that with `block` > 1, axis 1 adds (i[1] / block) * pitches[1] + i[1] % block.
#pragma once

#include <cstdint>
#include <string_view>

#include <span>
#include "base/small_vector.h"
#include "dwell/tensor.h"

namespace dwell {

/// All but `planar` apply to images, [N, C, H, W].
enum class Layout : uint8_t { planar, channels_last, blocked8, blocked16 };

std::string_view name_of(Layout layout);

/// A number for each axis.
using Extents = SmallVector<int64_t, 4>;

struct Descriptor {
  DType dtype = DType::f32;
  Extents shape;
  /// In elements, as is `offset`.
  Extents pitches;
  int64_t block = 1;
  int64_t offset = 0;
  /// Which of a plan's buffers holds the tensor, or -1 for an input that is absent or not read.
  int buffer = -1;

  /// A tensor that fills a buffer of its own. A last block of channels is padded to full size.
  static Descriptor dense(DType dtype, Extents shape, Layout layout);

  /// Whether a kernel that follows pitches can take the tensor as `layout`: for planar the last
  /// axis is contiguous, and otherwise a pixel's channels or a block's are. Several may hold.
  bool fits(Layout layout) const;
  /// Whether the elements lie as `dense` would put them.
  bool is_dense(Layout layout) const;
  /// The number of elements from `offset` to the end of the last one.
  int64_t extent() const;
};

}  // namespace dwell
