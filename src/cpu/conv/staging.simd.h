// What prepares the inputs of matrix.h's routines.
#pragma once

#include <algorithm>

#include "cpu/conv/matrix.h"
#include "cpu/simd/bfloat16.h"
#include "cpu/simd/lanes.h"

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

/// An odd count is followed by a zero, which fills its step.
inline void stage_bfloat16(const Staging& rows) {
  stage_pieces<V::kLanes, 4, 2>(rows,
                                [](const std::byte* from, std::byte* to, int count) DWELL_LAMBDA {
                                  const auto* floats = reinterpret_cast<const float*>(from);
                                  if (count == V::kLanes)
                                    return store_bfloat16(to, V::load(floats), Whole{});
                                  store_bfloat16(to, V::load(floats, count), (count + 1) / 2 * 2);
                                });
}

inline void sum_pixels(const MatrixBlock& block) {
  const auto count = static_cast<int>(std::min<int64_t>(block.pixel_count, V::kLanes));
  for (int64_t next = 0; next < block.pixel_count; next += V::kLanes) {
    // A last vector of pixels backs up, or else repeats the last pixel.
    const int64_t first = std::min(next, block.pixel_count - count);
    const int32_t* places = block.pixels + first;
    int32_t padded[V::kLanes];
    if (count < V::kLanes) {
      for (int pixel = 0; pixel < V::kLanes; ++pixel)
        padded[pixel] = places[std::min(pixel, count - 1)];
      places = padded;
    }
    V::I sums[V::kLanes] = {};
    for (int index = 0; index < block.segment_count; ++index) {
      const Segment segment = block.segments[index];
      for (int done = 0; done < segment.summed_bytes; done += V::kBytes) {
        const auto add = [&](auto... bytes) DWELL_LAMBDA {
          unroll<V::kLanes>([&](auto pixel) DWELL_LAMBDA {
            sums[pixel] += V::sum_bytes(V::load_bytes(
                segment.data + done + (places[pixel] * segment.pixel_pitch), bytes...));
          });
        };
        const int left = segment.summed_bytes - done;
        left >= V::kBytes ? add() : add(left);
      }
    }
    V::store_bytes(block.pixel_sums + first, total_each(sums), count * 4);
  }
}

}  // namespace DWELL_TARGET
}  // namespace dwell::cpu
