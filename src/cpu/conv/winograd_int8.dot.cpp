#include "cpu/conv/winograd_int8.h"

#include "cpu/conv/finish_bytes.simd.h"
#include "cpu/conv/matrix.simd.h"

namespace dwell::cpu::winograd {

#ifdef __ARM_FEATURE_DOTPROD

template <>
IntegerRoutines integer_routines<kTarget>() {
  return {};
}

#else

namespace {

using Shorts = int16_t __attribute__((vector_size(V::kBytes)));
constexpr int kShorts = 2 * V::kLanes;

struct Int16 {
  using Sum = V::I;
  static constexpr int kHeaderBytes = 0;
  static constexpr int kStepBytes = V::kBytes;
  static constexpr int kMostVectors = V::kRegisters == 32 ? 4 : 2;
  static constexpr int kSpareRegisters = V::kDotDepth == 2 ? 1 : 0;

  DWELL_INLINE static V::I load_weights(const std::byte* from) { return V::load_bytes(from); }
  DWELL_INLINE static V::I load_input(const std::byte* from) { return load_operand(from); }
  DWELL_INLINE static V::I load_inputs(const std::byte* from) { return V::load_bytes(from); }
  template <int kLane>
  DWELL_INLINE static Sum multiply_add(Sum sum, V::I x, V::I weights) {
    return dot_pairs_by_lane<kLane>(sum, x, weights);
  }

  template <int kPixels, int kVectors>
  DWELL_INLINE static void start(Sum (&sums)[kPixels][kVectors], const MatrixBlock& /*block*/,
                                 const std::byte* /*strips*/, int64_t /*first*/) {
    for_tile<kPixels, kVectors>([&](auto pixel, auto vector)
                                    DWELL_LAMBDA { sums[pixel][vector] = Sum{}; });
  }

  template <int kPixels, int kVectors>
  DWELL_INLINE static void finish(Sum (&sums)[kPixels][kVectors], const MatrixBlock& block,
                                  const std::byte* /*strips*/, int64_t first, int channel) {
    const int64_t pitch = block.finish.output_pitch;
    std::byte* const to = block.finish.output + (first * pitch) + (channel * sizeof(int32_t));
    for_tile<kPixels, kVectors>([&](auto pixel, auto vector) DWELL_LAMBDA {
      V::store_bytes(to + (pixel * pitch) + (vector * V::kBytes), sums[pixel][vector]);
    });
  }
};

DWELL_INLINE void forward_shorts(Shorts (&x)[kInputs]) {
  const Shorts near_even = x[4] - (x[2] << 2);
  const Shorts near_odd = x[3] - (x[1] << 2);
  const Shorts far_even = x[4] - x[2];
  const Shorts far_odd = x[3] - x[1];
  x[0] = ((x[0] - x[2]) << 2) + far_even;
  x[5] = x[5] - x[3] - (far_odd << 2);
  x[1] = near_even + near_odd;
  x[2] = near_even - near_odd;
  x[3] = far_even + far_odd + far_odd;
  x[4] = far_even - far_odd - far_odd;
}

/// Leaves the outputs in the first four. The last product lacks a factor of 4, so that its filter
/// fits.
DWELL_INLINE void backward_sums(V::I (&x)[kInputs]) {
  const V::I near_even = x[1] + x[2];
  const V::I near_odd = x[1] - x[2];
  const V::I far_even = x[3] + x[4];
  const V::I far_odd = (x[3] - x[4]) << 1;
  x[0] += near_even + far_even;
  x[1] = near_odd + far_odd;
  x[2] = near_even + (far_even << 2);
  x[3] = near_odd + ((far_odd + x[5]) << 2);
}

DWELL_INLINE Shorts load_shorts(const std::byte* from, int count) {
  V::I part;
  if (count < kShorts) {
    part = V::load_bytes(from, count);
    from = reinterpret_cast<const std::byte*>(&part);
  }
  return reinterpret_cast<Shorts>(V::widen_pairs(reinterpret_cast<const uint8_t*>(from)));
}

void transform_bytes(const InputTile& tile, int32_t zero_point, IntegerProducts products) {
  const Shorts zero = Shorts{} + static_cast<int16_t>(zero_point);
  for (int channel = 0; channel < tile.channels; channel += kShorts) {
    Shorts columns[kInputs][kInputs];
    for (int y = 0; y < kInputs; ++y) {
      const Line& line = tile.lines[y];
      Shorts row[kInputs] = {};
      unroll<kInputs>([&](auto x) DWELL_LAMBDA {
        const int column = tile.first_column + x;
        if (line.data == nullptr || column < 0 || column >= tile.width) return;
        row[x] = load_shorts(line.data + (column * line.pixel_pitch) + channel,
                             tile.channels - channel) -
                 zero;
      });
      forward_shorts(row);
      unroll<kInputs>([&](auto x) DWELL_LAMBDA { columns[x][y] = row[x]; });
    }
    std::byte* to = products.data + (channel * sizeof(int16_t));
    for (const auto& stored : columns) {
      Shorts column[kInputs];
      unroll<kInputs>([&](auto y) DWELL_LAMBDA { column[y] = stored[y]; });
      forward_shorts(column);
      unroll<kInputs>([&](auto y) DWELL_LAMBDA {
        V::store_bytes(std::exchange(to, to + products.pitch), reinterpret_cast<V::I>(column[y]));
      });
    }
  }
}

/// The sums of four vectors of channels, [row][column][vector].
using TileSums = V::I[kOutputs][kOutputs][4];

DWELL_INLINE void sum_vector(const std::byte* from, int64_t pitch, V::I bias, TileSums& sums,
                             int vector) {
  constexpr int32_t kInverseOfNine = 0x38e38e39;
  V::I rows[kOutputs][kInputs];
  for (int x = 0; x < kInputs; ++x) {
    V::I column[kInputs];
    unroll<kInputs>(
        [&](auto y) DWELL_LAMBDA { column[y] = V::load_bytes(std::exchange(from, from + pitch)); });
    backward_sums(column);
    unroll<kOutputs>([&](auto y) DWELL_LAMBDA { rows[y][x] = column[y]; });
  }
  for (int y = 0; y < kOutputs; ++y) {
    V::I row[kInputs];
    unroll<kInputs>([&](auto x) DWELL_LAMBDA { row[x] = rows[y][x]; });
    backward_sums(row);
    unroll<kOutputs>(
        [&](auto x) DWELL_LAMBDA { sums[y][x][vector] = ((row[x] * kInverseOfNine) >> 6) + bias; });
  }
}

template <int kVectors>
void transform_vectors(IntegerProducts products, Requantization requantization,
                       const OutputTile& tile, int channel) {
  TileSums sums;
  for (int vector = 0; vector < kVectors; ++vector) {
    const int first = channel + (vector * V::kLanes);
    sum_vector(products.data + (first * sizeof(int32_t)), products.pitch,
               V::load_bytes(requantization.biases + first), sums, vector);
  }
  const auto scales = [&](int vector) DWELL_LAMBDA {
    return V::load(requantization.scales + channel + (vector * V::kLanes));
  };
  for (int y = 0; y < tile.rows; ++y) {
    int x = 0;
    const auto finish = [&](auto pixels) DWELL_LAMBDA {
      for (; x + pixels <= tile.columns; x += pixels) {
        V::I some[pixels][kVectors];
        for_tile<pixels, kVectors>([&](auto pixel, auto vector) DWELL_LAMBDA {
          some[pixel][vector] = sums[y][x + pixel][vector];
        });
        finish_bytes<false>(some, scales, tile.finishes[y], x, channel);
      }
    };
    finish(Index<kOutputs>{});
    finish(Index<1>{});
  }
}

void transform_sums(IntegerProducts products, Requantization requantization,
                    const OutputTile& tile) {
  for (int channel = 0; channel < tile.finishes[0].channels;) {
    const int vectors = (tile.finishes[0].channels - channel + V::kLanes - 1) / V::kLanes;
    const int count = vectors >= 4 ? 4 : (vectors >= 2 ? 2 : 1);
    (count == 4 ? transform_vectors<4>
                : (count == 2 ? transform_vectors<2> : transform_vectors<1>))(
        products, requantization, tile, channel);
    channel += count * V::kLanes;
  }
}

}  // namespace

template <>
IntegerRoutines integer_routines<kTarget>() {
  return {transform_bytes, multiply<Int16>, transform_sums};
}

#endif

}  // namespace dwell::cpu::winograd
