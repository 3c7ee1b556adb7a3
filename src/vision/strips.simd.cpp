#include "vision/strips.h"

#include "cpu/simd/permute.h"
#include "cpu/simd/runs.h"

namespace dwell::vision {
inline namespace DWELL_TARGET {
namespace {

using cpu::along_run;
using cpu::load_groups;
using cpu::permute_in_groups;
using cpu::store_floats;
using cpu::unroll;
using cpu::V;

/// Within each group of four lanes, takes these of a's four and b's four.
template <int... kPick>
DWELL_INLINE V::I pick(V::I a, V::I b) {
  constexpr int kPicks[] = {kPick % 4 + kPick / 4 * V::kLanes...};
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) DWELL_LAMBDA {
    return __builtin_shufflevector(a, b, (kLane / 4 * 4 + kPicks[kLane % 4])...);
  }
  (std::make_integer_sequence<int, V::kLanes>{});
}

/// Each group of four lanes holds a 4x4 matrix, with a row in each vector.
DWELL_INLINE void transpose_groups(V::I (&rows)[4]) {
  const V::I low01 = pick<0, 4, 1, 5>(rows[0], rows[1]);
  const V::I low23 = pick<0, 4, 1, 5>(rows[2], rows[3]);
  const V::I high01 = pick<2, 6, 3, 7>(rows[0], rows[1]);
  const V::I high23 = pick<2, 6, 3, 7>(rows[2], rows[3]);
  rows[0] = pick<0, 1, 4, 5>(low01, low23);
  rows[1] = pick<2, 3, 6, 7>(low01, low23);
  rows[2] = pick<0, 1, 4, 5>(high01, high23);
  rows[3] = pick<2, 3, 6, 7>(high01, high23);
}

/// The offsets of the lowest and highest bytes of a run of pixels, from its first red byte.
struct Reach {
  Reach(const RowFilter& filter, int64_t pixels) {
    (filter.pixel_stride < 0 ? low : high) += (pixels - 1) * filter.pixel_stride;
    (filter.channel_stride < 0 ? low : high) += 2 * filter.channel_stride;
  }

  int64_t low = 0;
  int64_t high = 0;
};

/// For any strides. Repeats the last pixel beyond the row's end.
void turn_bytewise(const RowFilter& filter, const uint8_t* const* rows, int64_t start,
                   int32_t* columns) {
  for (int64_t x = start; x < start + kColumnBlock; ++x) {
    const int64_t offset = (x < filter.width ? x : filter.width - 1) * filter.pixel_stride;
    for (int lane = 0; lane < V::kLanes; ++lane) {
      const uint8_t* red = rows[lane] + offset;
      *columns++ = red[0] | red[filter.channel_stride] << 8 | red[2 * filter.channel_stride] << 16;
    }
  }
}

void turn_strip(RowFilter filter, const uint8_t* const* rows) {
  const Reach whole(filter, filter.width);
  const Reach block(filter, kColumnBlock);
  const bool is_compact = block.high - block.low < 16;
  uint8_t places[16];
  for (int byte = 0; byte < 16; ++byte) {
    const int64_t offset = byte / 4 * filter.pixel_stride + byte % 4 * filter.channel_stride;
    places[byte] = static_cast<uint8_t>(byte % 4 == 3 ? 128 : offset - block.low);
  }
  const V::I order = load_groups([&](int /*group*/) { return places; });

  for (int64_t index = 0; index < filter.blocks; ++index) {
    const int64_t start = filter.block_starts[index];
    const int64_t offset = start * filter.pixel_stride + block.low;
    int32_t* const columns = filter.columns + index * kColumnBlock * V::kLanes;
    if (!is_compact || offset < whole.low || offset + 15 > whole.high) {
      turn_bytewise(filter, rows, start, columns);
      continue;
    }
    V::I pixels[4];
    unroll<4>([&](int row) DWELL_LAMBDA {
      const auto address = [&](int group) DWELL_LAMBDA { return rows[4 * group + row] + offset; };
      pixels[row] = permute_in_groups(load_groups(address), order);
    });
    transpose_groups(pixels);
    unroll<4>([&](int x) DWELL_LAMBDA { V::store_bytes(columns + x * V::kLanes, pixels[x]); });
  }
}

void turn_grey(int32_t* pixels, int64_t count) {
  for (int64_t index = 0; index < count; index += V::kLanes) {
    const V::I rgb = V::load_bytes(pixels + index);
    // 0.299, 0.587 and 0.114, in 16 fractional bits.
    const V::I luma = 19595 * (rgb & 255) + 38470 * (rgb >> 8 & 255) + 7471 * (rgb >> 16);
    V::store_bytes(pixels + index, (luma + (1 << 15)) >> 16);
  }
}

/// The weighted sum of the vectors at `line(index)`, rounded to bytes.
template <class Line>
DWELL_INLINE V::I blend(const Taps& taps, const int32_t* weights, Line line) {
  V::I red = V::splat(1 << (kWeightBits - 1));
  V::I green = red;
  V::I blue = red;
  for (int64_t tap = 0; tap < taps.count; ++tap) {
    const V::I pixels = V::load_bytes(line(taps.first + tap));
    const V::I weight = V::splat(weights[taps.weights + tap]);
    red += (pixels & 255) * weight;
    green += (pixels >> 8 & 255) * weight;
    blue += (pixels >> 16) * weight;
  }
  const auto to_byte = [](V::I sum) DWELL_LAMBDA {
    sum >>= kWeightBits;
    return sum > 255 ? 255 : sum;
  };
  return to_byte(red) | to_byte(green) << 8 | to_byte(blue) << 16;
}

void filter_rows(RowFilter filter, const uint8_t* const* rows, RowRing ring, int64_t first) {
  turn_strip(filter, rows);
  if (filter.to_grey) turn_grey(filter.columns, filter.blocks * kColumnBlock * V::kLanes);
  const auto column = [&](int64_t x) DWELL_LAMBDA { return filter.columns + x * V::kLanes; };
  int32_t* const lines = ring.pixels + (first & ring.mask) * ring.pitch;
  for (int64_t x = 0; x < filter.results; x += 4) {
    V::I results[4];
    unroll<4>([&](int index) DWELL_LAMBDA {
      results[index] =
          blend(filter.taps[x + index < filter.results ? x + index : x], filter.weights, column);
    });
    transpose_groups(results);
    unroll<V::kLanes>([&](auto row) DWELL_LAMBDA {
      constexpr int kFirst = row / 4 * 4;
      const V::I all = results[row % 4];
      const auto four =
          __builtin_shufflevector(all, all, kFirst, kFirst + 1, kFirst + 2, kFirst + 3);
      std::memcpy(lines + row * ring.pitch + x, &four, sizeof four);
    });
  }
}

void blend_rows(RowRing ring, Taps taps, const int32_t* weights, int32_t* result) {
  for (int64_t x = 0; x < ring.pitch; x += V::kLanes) {
    const auto row = [&](int64_t y)
                         DWELL_LAMBDA { return ring.pixels + (y & ring.mask) * ring.pitch + x; };
    V::store_bytes(result + x, blend(taps, weights, row));
  }
}

void normalise(const int32_t* pixels, int64_t count, int channel, float mean, float deviation,
               float* result) {
  along_run(count, [&](int64_t x, auto lanes) DWELL_LAMBDA {
    const V::F levels = V::to_float(V::load_bytes(pixels + x) >> (8 * channel) & 255);
    store_floats(result + x, (levels - mean) / deviation, lanes);
  });
}

}  // namespace
}  // namespace DWELL_TARGET

template <>
StripRoutines strip_routines<cpu::kTarget>() {
  return {V::kLanes, filter_rows, blend_rows, normalise};
}

}  // namespace dwell::vision
