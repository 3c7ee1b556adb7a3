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

/// One component of each row of a strip, or several that are interleaved.
class Plane {
 public:
  Plane() = default;
  Plane(const Pixels& pixels, const int64_t* rows, int first, int count)
      : stride_(first == 0 ? pixels.across.stride : pixels.across.chroma_stride),
        shift_(first == 0 ? 0 : pixels.across.chroma_shift) {
    for (int lane = 0; lane < V::kLanes; ++lane) rows_[lane] = pixels.row(first, rows[lane]);
    const int64_t step = count == 1 ? 0 : pixels.distance(first);
    const auto reach = [&](int64_t last_sample) {
      Reach bytes;
      (stride_ < 0 ? bytes.low : bytes.high) += last_sample * stride_;
      (step < 0 ? bytes.low : bytes.high) += (count - 1) * step;
      return bytes;
    };
    row_ = reach((pixels.across.size - 1) >> shift_);
    block_ = reach((shift_ + kColumnBlock - 1) >> shift_);
    for (int phase = 0; phase < 2; ++phase) {
      uint8_t places[kGroupBytes];
      for (int byte = 0; byte < kGroupBytes; ++byte) {
        const int component = byte % 4 - first;
        const int64_t place = ((phase + byte / 4) >> shift_) * stride_ + component * step;
        const bool is_mine = component >= 0 && component < count;
        places[byte] = is_mine ? static_cast<uint8_t>(place - block_.low) : kZeroByte;
      }
      orders_[phase] = load_groups([&](int /*group*/) { return places; });
    }
  }

  /// Whether one load covers a block, and fits into a row.
  bool is_compact() const {
    return block_.high - block_.low < kGroupBytes && row_.high - row_.low >= kGroupBytes - 1;
  }

  /// Adds its bytes of a block's pixels. Group g of vector i has those of row 4g + i.
  DWELL_INLINE void fetch(int64_t start, V::I (&pixels)[4]) const {
    const int64_t wanted = (start >> shift_) * stride_ + block_.low;
    const int64_t last = row_.high - (kGroupBytes - 1);
    const int64_t offset = wanted < row_.low ? row_.low : wanted > last ? last : wanted;
    const V::I order = orders_[start & shift_] + static_cast<int32_t>(wanted - offset) * 0x01010101;
    unroll<4>([&](int row) DWELL_LAMBDA {
      const auto address = [&](int group) DWELL_LAMBDA { return rows_[4 * group + row] + offset; };
      pixels[row] |= permute_in_groups(load_groups(address), order);
    });
  }

 private:
  static constexpr int kGroupBytes = 16;
  /// Selects a zero, also once it is moved by up to a group.
  static constexpr uint8_t kZeroByte = 192;

  /// The offsets of the lowest and highest bytes of a run of samples, from its first.
  struct Reach {
    int64_t low = 0;
    int64_t high = 0;
  };

  const uint8_t* rows_[V::kLanes] = {};
  int64_t stride_ = 0;
  int shift_ = 0;
  Reach row_;
  Reach block_;
  /// For blocks that start at even and at odd pixels.
  V::I orders_[2] = {};
};

/// For any strides. Repeats the last pixel beyond the row's end.
void turn_bytewise(const RowFilter& filter, const int64_t* rows) {
  const Pixels pixels = *filter.pixels;
  const PixelAxis& down = pixels.down;
  const PixelAxis& across = pixels.across;
  int32_t* column = filter.columns;
  for (int64_t index = 0; index < filter.blocks * kColumnBlock; ++index) {
    const int64_t wanted = filter.block_starts[index / kColumnBlock] + index % kColumnBlock;
    const int64_t x = wanted < across.size ? wanted : across.size - 1;
    for (int lane = 0; lane < V::kLanes; ++lane) {
      const int64_t chroma = (rows[lane] >> down.chroma_shift) * down.chroma_stride +
                             (x >> across.chroma_shift) * across.chroma_stride;
      *column++ = pixels.origins[0][rows[lane] * down.stride + x * across.stride] |
                  pixels.origins[1][chroma] << 8 | pixels.origins[2][chroma] << 16;
    }
  }
}

/// `kCounts` gives the number of components in each plane.
template <int... kCounts>
void turn_planes(const RowFilter& filter, const int64_t* rows) {
  Plane planes[sizeof...(kCounts)];
  for (int index = 0, first = 0; const int count : {kCounts...}) {
    planes[index] = Plane(*filter.pixels, rows, first, count);
    if (!planes[index++].is_compact()) return turn_bytewise(filter, rows);
    first += count;
  }
  for (int64_t index = 0; index < filter.blocks; ++index) {
    V::I pixels[4] = {};
    unroll<sizeof...(kCounts)>(
        [&](int plane) DWELL_LAMBDA { planes[plane].fetch(filter.block_starts[index], pixels); });
    transpose_groups(pixels);
    int32_t* const columns = filter.columns + index * kColumnBlock * V::kLanes;
    unroll<4>([&](int x) DWELL_LAMBDA { V::store_bytes(columns + x * V::kLanes, pixels[x]); });
  }
}

void turn_strip(RowFilter filter, const int64_t* rows) {
  // Interleaved components lie within the bytes of one pixel.
  const int64_t distance = filter.pixels->distance(1);
  if (distance < -3 || distance > 3) return turn_planes<1, 1, 1>(filter, rows);
  filter.pixels->is_yuv ? turn_planes<1, 2>(filter, rows) : turn_planes<3>(filter, rows);
}

DWELL_INLINE V::I to_rgb(V::I yuv, const YuvToRgb& factors) {
  const V::I luma = ((yuv & 255) - factors.black) * factors.luma + (1 << (kColourBits - 1));
  const V::I u = (yuv >> 8 & 255) - 128;
  const V::I v = (yuv >> 16) - 128;
  const auto to_byte = [](V::I level) DWELL_LAMBDA {
    level >>= kColourBits;
    level = level < 0 ? 0 : level;
    return level > 255 ? 255 : level;
  };
  return to_byte(luma + v * factors.red_v) |
         to_byte(luma + u * factors.green_u + v * factors.green_v) << 8 |
         to_byte(luma + u * factors.blue_u) << 16;
}

DWELL_INLINE V::I to_grey(V::I rgb) {
  const V::I grey = kGreyWeights[0] * (rgb & 255) + kGreyWeights[1] * (rgb >> 8 & 255) +
                    kGreyWeights[2] * (rgb >> 16);
  return (grey + (1 << (kColourBits - 1))) >> kColourBits;
}

/// Replaces each column that a tap reads, once.
template <class Convert>
DWELL_INLINE void convert_columns(const RowFilter& filter, Convert convert) {
  for (int64_t result = 0, x = 0; result < filter.results; ++result) {
    const Taps& taps = filter.taps[result];
    for (x = x > taps.first ? x : taps.first; x < taps.first + taps.count; ++x) {
      int32_t* const column = filter.columns + x * V::kLanes;
      V::store_bytes(column, convert(V::load_bytes(column)));
    }
  }
}

/// The weighted sum of the vectors at `line(index)`, rounded to bytes.
template <class Line>
DWELL_INLINE V::I blend(const Taps& taps, const int32_t* weights, Line line) {
  if (taps.count == 1) return V::load_bytes(line(taps.first));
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

void filter_rows(RowFilter filter, const int64_t* rows, RowRing ring, int64_t first) {
  turn_strip(filter, rows);
  if (filter.pixels->is_yuv) {
    const YuvToRgb factors = filter.pixels->to_rgb;
    convert_columns(filter, [&](V::I yuv) DWELL_LAMBDA { return to_rgb(yuv, factors); });
  }
  if (filter.to_grey) convert_columns(filter, [](V::I rgb) DWELL_LAMBDA { return to_grey(rgb); });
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
