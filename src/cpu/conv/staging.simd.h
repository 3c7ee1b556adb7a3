// What prepares the inputs of matrix.h's routines.
#pragma once

#include <algorithm>

#include "cpu/conv/matrix.h"
#include "cpu/simd/vector.h"

namespace dwell::cpu {
inline namespace DWELL_TARGET {

/// Calls `convert(from, to, count)` on pieces of `kPiece` elements, and a last one of fewer.
template <int kPiece, int kFromBytes, int kToBytes, class Convert>
DWELL_INLINE void stage_pieces(Staging rows, Convert convert) {
  if (rows.from_pitch == rows.count * kFromBytes && rows.to_pitch == rows.count * kToBytes) {
    rows.count *= std::exchange(rows.pixels, 1);
  }
  for (; rows.pixels > 0; --rows.pixels, rows.from += rows.from_pitch, rows.to += rows.to_pitch) {
    int64_t done = 0;
    for (; done + kPiece <= rows.count; done += kPiece) {
      if (rows.ahead != 0) __builtin_prefetch(rows.from + (done * kFromBytes) + rows.ahead, 0, 2);
      convert(rows.from + (done * kFromBytes), rows.to + (done * kToBytes), kPiece);
    }
    if (done == rows.count) continue;
    convert(rows.from + (done * kFromBytes), rows.to + (done * kToBytes),
            static_cast<int>(rows.count - done));
  }
}

template <int kElementBytes>
void stage_copy(const Staging& rows) {
  constexpr int kPiece = V::kBytes / kElementBytes;
  stage_pieces<kPiece, kElementBytes, kElementBytes>(
      rows, [](const std::byte* from, std::byte* to, int count) DWELL_LAMBDA {
        if (count == kPiece) return V::store_bytes(to, V::load_bytes(from));
        V::store_bytes(to, V::load_bytes(from, count * kElementBytes), count * kElementBytes);
      });
}

#ifdef __AVX512BF16__
/// Rounds half to even, and puts the results side by side.
DWELL_INLINE V::I to_bfloat16(V::F low, V::F high) {
  return reinterpret_cast<V::I>(_mm512_cvtne2ps_pbh(high, low));
}
#else
DWELL_INLINE V::I to_bfloat16(V::F low, V::F high) {
  uint16_t halves[2 * V::kLanes];
  for (int index = 0; index < 2 * V::kLanes; ++index) {
    const auto bits =
        static_cast<uint32_t>(V::as_integers(index < V::kLanes ? low : high)[index % V::kLanes]);
    const bool is_nan = (bits << 1) > 0xff000000;
    halves[index] = is_nan ? (bits >> 16) | 0x40 : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
  }
  return V::load_bytes(halves);
}
#endif

/// An odd count is followed by a zero, which fills its step.
inline void stage_bfloat16(const Staging& rows) {
  constexpr int kPiece = 2 * V::kLanes;
  stage_pieces<kPiece, 4, 2>(
      rows, [](const std::byte* from, std::byte* to, int count) DWELL_LAMBDA {
        const auto* floats = reinterpret_cast<const float*>(from);
        if (count == kPiece) {
          return V::store_bytes(to, to_bfloat16(V::load(floats), V::load(floats + V::kLanes)));
        }
        const V::F low = V::load(floats, std::min(count, V::kLanes));
        const V::F high = V::load(floats + V::kLanes, std::max(count - V::kLanes, 0));
        V::store_bytes(to, to_bfloat16(low, high), (count + 1) / 2 * 4);
      });
}

inline void sum_pixels(const MatrixBlock& block) {
  for (int64_t pixel = 0; pixel < block.pixel_count; ++pixel) {
    V::I sum = {};
    for (int index = 0; index < block.segment_count; ++index) {
      const Segment& segment = block.segments[index];
      const std::byte* from = segment.data + (block.pixels[pixel] * segment.pixel_pitch);
      int left = segment.summed_bytes;
      for (; left >= V::kBytes; left -= V::kBytes, from += V::kBytes) {
        sum += V::sum_bytes(V::load_bytes(from));
      }
      if (left > 0) sum += V::sum_bytes(V::load_bytes(from, left));
    }
    block.pixel_sums[pixel] = V::sum_lanes(sum);
  }
}

}  // namespace DWELL_TARGET
}  // namespace dwell::cpu
