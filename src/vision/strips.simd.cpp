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

/// The offsets of the lowest and highest bytes of a run of RGB pixels, from its first red byte.
struct Reach {
  Reach(const Pixels& pixels, int64_t count) {
    (pixels.across.stride < 0 ? low : high) += (count - 1) * pixels.across.stride;
    (pixels.distance(0) < 0 ? low : high) += 2 * pixels.distance(0);
  }

  int64_t low = 0;
  int64_t high = 0;
};

/// For any strides. Repeats the last pixel beyond the row's end.
DWELL_INLINE void turn_bytewise(const Pixels& pixels, const int64_t* rows, int64_t wanted,
                                int32_t* column) {
  const PixelAxis& across = pixels.across;
  const int64_t x = wanted < across.size ? wanted : across.size - 1;
  const int64_t sample = (x >> across.chroma_shift) * across.chroma_stride;
  for (int lane = 0; lane < V::kLanes; ++lane) {
    const auto row = [&](int component) DWELL_LAMBDA { return pixels.row(component, rows[lane]); };
    column[lane] = row(0)[x * across.stride] | row(1)[sample] << 8 | row(2)[sample] << 16;
  }
}

void turn_rgb(RowFilter filter, const int64_t* rows) {
  const Pixels pixels = *filter.pixels;
  const int64_t pixel_stride = pixels.across.stride;
  const Reach whole(pixels, pixels.across.size);
  const Reach block(pixels, kColumnBlock);
  const bool is_compact = block.high - block.low < 16;
  uint8_t places[16];
  for (int byte = 0; byte < 16; ++byte) {
    const int64_t offset = byte / 4 * pixel_stride + byte % 4 * pixels.distance(0);
    places[byte] = static_cast<uint8_t>(byte % 4 == 3 ? 128 : offset - block.low);
  }
  const V::I order = load_groups([&](int /*group*/) { return places; });
  const uint8_t* starts[V::kLanes];
  for (int lane = 0; lane < V::kLanes; ++lane) starts[lane] = pixels.row(0, rows[lane]);

  for (int64_t index = 0; index < filter.blocks; ++index) {
    const int64_t start = filter.block_starts[index];
    const int64_t offset = start * pixel_stride + block.low;
    int32_t* const columns = filter.columns + index * kColumnBlock * V::kLanes;
    if (!is_compact || offset < whole.low || offset + 15 > whole.high) {
      for (int x = 0; x < kColumnBlock; ++x) {
        turn_bytewise(pixels, rows, start + x, columns + x * V::kLanes);
      }
      continue;
    }
    V::I turned[4];
    unroll<4>([&](int row) DWELL_LAMBDA {
      const auto address = [&](int group) DWELL_LAMBDA { return starts[4 * group + row] + offset; };
      turned[row] = permute_in_groups(load_groups(address), order);
    });
    transpose_groups(turned);
    unroll<4>([&](int x) DWELL_LAMBDA { V::store_bytes(columns + x * V::kLanes, turned[x]); });
  }
}

/// A YUV plane has a byte or two for a pixel. So its bytes are turned as they lie, sixteen of each
/// row at a time, and a sample is then one byte of a lane.
class TurnedBytes {
 public:
  /// Takes the samples `first` to `last` of a component, and with them those that lie `beside`
  /// each.
  TurnedBytes(const Pixels& pixels, const int64_t* rows, int component, int64_t first, int64_t last,
              int64_t beside, int32_t* room)
      : stride_(component == 0 ? pixels.across.stride : pixels.across.chroma_stride),
        low_((stride_ < 0 ? last : first) * stride_ + (beside < 0 ? beside : 0)),
        words_(room) {
    const int64_t bytes =
        (stride_ < 0 ? first : last) * stride_ + (beside > 0 ? beside : 0) + 1 - low_;
    const uint8_t* starts[V::kLanes];
    for (int lane = 0; lane < V::kLanes; ++lane)
      starts[lane] = pixels.row(component, rows[lane]) + low_;
    const auto turn = [&](auto start_of) DWELL_LAMBDA {
      V::I turned[4];
      unroll<4>([&](int row) DWELL_LAMBDA {
        turned[row] =
            load_groups([&](int group) DWELL_LAMBDA { return start_of(4 * group + row); });
      });
      transpose_groups(turned);
      unroll<4>([&](int word)
                    DWELL_LAMBDA { V::store_bytes(room + word * V::kLanes, turned[word]); });
      room += 4 * V::kLanes;
    };
    int64_t done = 0;
    for (; done + 16 <= bytes; done += 16) {
      turn([&](int lane) DWELL_LAMBDA { return starts[lane] + done; });
    }
    uint8_t ends[V::kLanes][16] = {};
    for (int lane = 0; lane < V::kLanes; ++lane) {
      std::memcpy(ends[lane], starts[lane] + done, bytes - done);
    }
    turn([&](int lane) DWELL_LAMBDA { return ends[lane]; });
    end_ = room;
  }

  DWELL_INLINE V::I at(int64_t sample, int64_t beside = 0) const {
    const int64_t byte = sample * stride_ + beside - low_;
    return V::load_bytes(words_ + (byte >> 2) * V::kLanes) >> static_cast<int>(8 * (byte & 3)) &
           255;
  }
  int32_t* end() const { return end_; }

 private:
  int64_t stride_;
  int64_t low_;
  const int32_t* words_;
  int32_t* end_ = nullptr;
};

DWELL_INLINE V::I to_rgb(V::I y, V::I u, V::I v, const YuvToRgb& factors) {
  const V::I luma = (y - factors.black) * factors.luma + (1 << (kColourBits - 1));
  u -= 128;
  v -= 128;
  const auto to_byte = [](V::I level) DWELL_LAMBDA {
    level >>= kColourBits;
    level = level < 0 ? 0 : level;
    return level > 255 ? 255 : level;
  };
  return to_byte(luma + v * factors.red_v) |
         to_byte(luma + u * factors.green_u + v * factors.green_v) << 8 |
         to_byte(luma + u * factors.blue_u) << 16;
}

void turn_yuv(RowFilter filter, const int64_t* rows) {
  const Pixels pixels = *filter.pixels;
  if (filter.planes == nullptr) {
    for (int64_t index = 0; index < filter.blocks; ++index) {
      int32_t* const column = filter.columns + index * V::kLanes;
      turn_bytewise(pixels, rows, filter.block_starts[index], column);
      const V::I yuv = V::load_bytes(column);
      V::store_bytes(column, to_rgb(yuv & 255, yuv >> 8 & 255, yuv >> 16, pixels.to_rgb));
    }
    return;
  }
  const int shift = pixels.across.chroma_shift;
  const int64_t first = filter.block_starts[0];
  const int64_t last = filter.block_starts[filter.blocks - 1];
  const int64_t beside = pixels.is_interleaved(1) ? pixels.distance(1) : 0;
  const TurnedBytes luma(pixels, rows, 0, first, last, 0, filter.planes);
  const TurnedBytes u(pixels, rows, 1, first >> shift, last >> shift, beside, luma.end());
  const TurnedBytes v = pixels.is_interleaved(1) ? u
                                                 : TurnedBytes(pixels, rows, 2, first >> shift,
                                                               last >> shift, 0, u.end());
  for (int64_t index = 0; index < filter.blocks; ++index) {
    const int64_t x = filter.block_starts[index];
    V::store_bytes(filter.columns + index * V::kLanes,
                   to_rgb(luma.at(x), u.at(x >> shift), v.at(x >> shift, beside), pixels.to_rgb));
  }
}

void turn_grey(int32_t* pixels, int64_t count) {
  for (int64_t index = 0; index < count; index += V::kLanes) {
    const V::I rgb = V::load_bytes(pixels + index);
    const V::I grey = kGreyWeights[0] * (rgb & 255) + kGreyWeights[1] * (rgb >> 8 & 255) +
                      kGreyWeights[2] * (rgb >> 16);
    V::store_bytes(pixels + index, (grey + (1 << (kColourBits - 1))) >> kColourBits);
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
  filter.pixels->is_yuv ? turn_yuv(filter, rows) : turn_rgb(filter, rows);
  if (filter.to_grey) turn_grey(filter.columns, filter.blocks * filter.block_size * V::kLanes);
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
