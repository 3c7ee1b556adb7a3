#include "cpu/rows.h"

#include <bit>

namespace dwell::cpu {

Rows Rows::of(const Descriptor& tensor) {
  const auto element = static_cast<int>(size_of(tensor.dtype));
  const auto size_at = [&](size_t from_end) {
    return from_end <= tensor.shape.size() ? tensor.shape[tensor.shape.size() - from_end] : 1;
  };
  const auto pitch_at = [&](size_t from_end) {
    return size_at(from_end) > 1 ? tensor.pitches[tensor.shape.size() - from_end] * element : 0;
  };
  Rows rows{.row_pitch = pitch_at(2),
            .pixel_pitch = pitch_at(1),
            .block_pitch = pitch_at(3),
            .element_bytes = element};
  if (size_at(1) == 1) rows.pixel_pitch = rows.row_pitch;
  if (tensor.block > 1 && size_at(3) > 1) {
    rows.block_shift = std::countr_zero(static_cast<uint64_t>(tensor.block));
  } else if (rows.block_pitch != element) {
    rows.block_shift = 0;
  }
  return rows;
}

}  // namespace dwell::cpu
