// The register tile behind matrix.h, for any arithmetic. An `Arithmetic` gives the sum's type, the
// sizes of a strip's header and steps, and `load_input`, `load_weights`, `multiply_add`, `start`
// and `finish`. Where multiplies name a lane, `load_inputs` reads a pixel's next few steps at once.
#pragma once

#include <algorithm>

#include "cpu/conv/finish.simd.h"
#include "cpu/conv/matrix.h"
#include "cpu/simd/by_lane.h"
#include "cpu/simd/sum.h"
#include "ops/rounding.h"

namespace dwell::cpu {
inline namespace DWELL_TARGET {

/// Fetches the weights that follow a panel's, a little at each step of its tiles. Left to the
/// hardware, they would all be wanted during the next panel's first tile.
struct Lookahead {
  const std::byte* next;
  int64_t step;
};

/// One step, whose input is lane `kLane` of `input_of(pixel)`.
template <class Arithmetic, int kLane, int kPixels, int kVectors, class Input>
DWELL_INLINE void multiply_step(typename Arithmetic::Sum (&sums)[kPixels][kVectors],
                                const std::byte* weights, int64_t strip_pitch, Input input_of) {
  V::I factors[kVectors];
  unroll<kVectors>([&](auto vector) DWELL_LAMBDA {
    factors[vector] = Arithmetic::load_weights(weights + (vector * strip_pitch));
    V::keep_in_register(factors[vector]);
  });
  unroll<kPixels>([&](auto pixel) DWELL_LAMBDA {
    const auto x = input_of(pixel);
    unroll<kVectors>([&](auto vector) DWELL_LAMBDA {
      sums[pixel][vector] =
          Arithmetic::template multiply_add<kLane>(sums[pixel][vector], x, factors[vector]);
    });
  });
}

/// `kSteps` steps, which are one or `kOperandLanes`.
template <class Arithmetic, int kSteps, int kPixels, int kVectors>
DWELL_INLINE void multiply_steps(typename Arithmetic::Sum (&sums)[kPixels][kVectors],
                                 const std::byte* weights, int64_t strip_pitch,
                                 const std::byte* input, const int64_t (&offsets)[kPixels]) {
  if constexpr (kSteps == 1) {
    multiply_step<Arithmetic, 0>(sums, weights, strip_pitch, [&](auto pixel) DWELL_LAMBDA {
      return Arithmetic::load_input(input + offsets[pixel]);
    });
  } else {
    decltype(Arithmetic::load_inputs(input)) inputs[kPixels];
    unroll<kPixels>([&](auto pixel) DWELL_LAMBDA {
      inputs[pixel] = Arithmetic::load_inputs(input + offsets[pixel]);
    });
    unroll<kSteps>([&](auto step) DWELL_LAMBDA {
      multiply_step<Arithmetic, step>(sums, weights + (step * Arithmetic::kStepBytes), strip_pitch,
                                      [&](auto pixel) DWELL_LAMBDA { return inputs[pixel]; });
    });
  }
}

/// `count` tiles, one after the other from pixel `first`.
template <class Arithmetic, int kPixels, int kVectors>
void multiply_tiles(const MatrixBlock& block, int channel, int64_t first, int64_t count,
                    Lookahead& lookahead) {
  const std::byte* ahead = lookahead.next;
  const int64_t strip_pitch = block.strip_pitch;
  const std::byte* const strips = block.weights + (channel / V::kLanes * strip_pitch);
  for (; count > 0; --count, first += kPixels) {
    typename Arithmetic::Sum sums[kPixels][kVectors];
    Arithmetic::start(sums, block, strips, first);
    const std::byte* weights = strips + Arithmetic::kHeaderBytes;
    const Segment* segment = block.segments;
    const Segment* const last_segment = segment + block.segment_count;
    while (segment != last_segment) {
      const int64_t pitch = segment->pixel_pitch;
      int64_t offsets[kPixels];
      unroll<kPixels>([&](auto pixel)
                          DWELL_LAMBDA { offsets[pixel] = block.pixels[first + pixel] * pitch; });
      do {
        const std::byte* input = segment->data;
        const std::byte* const end = input + (int64_t{segment->steps} * 4);
        const auto take = [&](auto steps) DWELL_LAMBDA {
          multiply_steps<Arithmetic, steps>(sums, weights, strip_pitch, input, offsets);
          __builtin_prefetch(ahead, 0, 2);
          ahead += steps * lookahead.step;
          weights += steps * Arithmetic::kStepBytes;
          input += steps * 4;
        };
        if constexpr (kOperandLanes > 1) {
          for (int left = segment->steps / kOperandLanes; left > 0; --left) {
            take(Index<kOperandLanes>{});
          }
          while (input != end) take(Index<1>{});
        } else {
          do {
            take(Index<1>{});
          } while (input != end);
        }
        ++segment;
      } while (segment != last_segment && segment->pixel_pitch == pitch);
    }
    Arithmetic::finish(sums, block, strips, first, channel);
  }
  lookahead.next = ahead;
}

constexpr int most_pixels(int vectors, int spare_registers) {
  const int free = V::kRegisters - vectors - spare_registers;
  // By lane each pixel's input has a register, and six pixels already hide the weights' loads.
  if (kOperandLanes > 1) return std::min(6, free / (vectors + 1));
  // Otherwise they share one, and eight pixels use up the general registers.
  return std::min(8, (free - 1) / vectors);
}

/// Tiles are as even as they can be, since a small one leaves the multipliers waiting.
template <class Arithmetic, int kVectors>
void multiply_panel(const MatrixBlock& block, int channel) {
  constexpr int kMostPixels = most_pixels(kVectors, Arithmetic::kSpareRegisters);
  static constexpr auto kTiles = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    struct Table {
      void (*of_size[kMostPixels + 1])(const MatrixBlock&, int, int64_t, int64_t, Lookahead&);
    };
    return Table{{nullptr, multiply_tiles<Arithmetic, kIndex + 1, kVectors>...}};
  }
  (std::make_integer_sequence<int, kMostPixels>{});

  const auto pixels = static_cast<uint32_t>(block.pixel_count);
  const uint32_t tiles = (pixels + kMostPixels - 1) / kMostPixels;
  const uint32_t size = pixels / tiles;
  const int64_t larger = pixels % tiles;
  const int64_t next_strip = (channel / V::kLanes) + kVectors;
  // NOLINTNEXTLINE(misc-const-correctness): the tiles advance it, through the table.
  Lookahead lookahead{block.weights + (next_strip * block.strip_pitch) + block.prefetched,
                      ((kVectors * Arithmetic::kStepBytes) + tiles - 1) / tiles};
  if (larger > 0) kTiles.of_size[size + 1](block, channel, 0, larger, lookahead);
  kTiles.of_size[size](block, channel, larger * (size + 1), tiles - larger, lookahead);
}

/// Calls `body(channel, vectors)` for each panel of output channels.
template <class Arithmetic, class Body>
DWELL_INLINE void for_each_panel(const MatrixBlock& block, Body body) {
  constexpr int kMost = Arithmetic::kMostVectors;
  int vectors = (block.finish.channels + V::kLanes - 1) / V::kLanes;
  for (int channel = 0; vectors > 0;) {
    // The last two panels are even, since a narrow one loads as often as it multiplies.
    const int width = vectors <= kMost ? vectors : std::min((vectors + 1) / 2, kMost);
    body(channel, width);
    vectors -= width;
    channel += width * V::kLanes;
  }
}

template <class Arithmetic>
void multiply(const MatrixBlock& block) {
  for_each_panel<Arithmetic>(block, [&](int channel, int vectors) DWELL_LAMBDA {
    unroll<Arithmetic::kMostVectors>([&](auto index) DWELL_LAMBDA {
      if (vectors == index + 1) multiply_panel<Arithmetic, index + 1>(block, channel);
    });
  });
}

/// What float32 and bfloat16 share: float sums that start from the bias.
struct FloatSums {
  using Sum = V::F;
  static constexpr int kHeaderBytes = V::kBytes;
  static constexpr int kStepBytes = V::kBytes;
  static constexpr int kMostVectors = V::kRegisters == 32 ? 4 : 3;
  static constexpr int kSpareRegisters = 0;
  static constexpr bool kEmulatesFma = false;

  DWELL_INLINE static V::I load_weights(const std::byte* from) { return V::load_bytes(from); }

  template <int kPixels, int kVectors>
  DWELL_INLINE static void start(Sum (&sums)[kPixels][kVectors], const MatrixBlock& block,
                                 const std::byte* strips, int64_t /*first*/) {
    if (block.omits_bias) [[unlikely]] {
      return for_tile<kPixels, kVectors>([&](auto pixel, auto vector)
                                             DWELL_LAMBDA { sums[pixel][vector] = Sum{}; });
    }
    for_tile<kPixels, kVectors>([&](auto pixel, auto vector) DWELL_LAMBDA {
      sums[pixel][vector] = V::as_floats(V::load_bytes(strips + (vector * block.strip_pitch)));
    });
  }

  template <int kPixels, int kVectors>
  DWELL_INLINE static void finish(Sum (&sums)[kPixels][kVectors], const MatrixBlock& block,
                                  const std::byte* /*strips*/, int64_t first, int channel) {
    finish_floats(sums, block.finish, first, channel);
  }
};

/// One panel for up to `kPixels` pixels from `first` on, a stretch of the steps at a time.
template <class Arithmetic, int kPixels>
[[gnu::noinline]] void multiply_in_stretches(const MatrixBlock& block, int channel, int vectors,
                                             int64_t first, int64_t pixels) {
  constexpr int32_t kStretch = 512;
  V::F parts[kPixels][Arithmetic::kMostVectors];
  LongSum totals[kPixels][Arithmetic::kMostVectors];
  const std::byte* const strips = block.weights + (channel / V::kLanes * block.strip_pitch);
  // The pixels that a segment counts for.
  int32_t places[kPixels];
  int owners[kPixels];
  Segment stretch;
  MatrixBlock part{.segments = &stretch,
                   .segment_count = 1,
                   .pixels = places,
                   .weights = strips,
                   .strip_pitch = block.strip_pitch,
                   .omits_bias = true,
                   .finish = {.output = reinterpret_cast<std::byte*>(parts),
                              .output_pitch = sizeof parts[0],
                              .channels = vectors * V::kLanes}};
  const auto for_each_sum = [&](int64_t count, auto body) DWELL_LAMBDA {
    for (int64_t pixel = 0; pixel < count; ++pixel) {
      for (int vector = 0; vector < vectors; ++vector) body(pixel, vector);
    }
  };
  for (int index = 0; index < block.segment_count; ++index) {
    stretch = block.segments[index];
    part.pixel_count = 0;
    for (int pixel = 0; pixel < pixels; ++pixel) {
      if (block.inside != nullptr && ((block.inside[first + pixel] >> index) & 1) == 0) continue;
      places[part.pixel_count] = block.pixels[first + pixel];
      owners[part.pixel_count++] = pixel;
    }
    for (int32_t left = stretch.steps; left > 0; left -= stretch.steps) {
      stretch.steps = left < 2 * kStretch ? left : kStretch;
      if (part.pixel_count > 0) multiply<Arithmetic>(part);
      for_each_sum(part.pixel_count, [&](int64_t pixel, int vector) DWELL_LAMBDA {
        totals[owners[pixel]][vector].add_stretch(parts[pixel][vector]);
      });
      stretch.data += int64_t{stretch.steps} * 4;
      const int64_t bytes = int64_t{stretch.steps} * Arithmetic::kStepBytes;
      part.weights += bytes;
      part.prefetched += bytes * (vectors - 1);
    }
  }
  for_each_sum(pixels, [&](int64_t pixel, int vector) DWELL_LAMBDA {
    const V::F bias = V::as_floats(V::load_bytes(strips + (vector * block.strip_pitch)));
    V::F sum[1][1] = {{totals[pixel][vector].total() + bias}};
    finish_floats<Arithmetic::kEmulatesFma>(sum, block.finish, first + pixel,
                                            channel + (vector * V::kLanes));
  });
}

template <class Arithmetic>
void multiply_floats(const MatrixBlock& block) {
  if (block.strip_pitch <= (kLongestPlainSum + 1) * V::kBytes && block.inside == nullptr)
    return multiply<Arithmetic>(block);
  constexpr int kPixels = 48;
  const int64_t groups = (block.pixel_count + kPixels - 1) / kPixels;
  for_each_panel<Arithmetic>(block, [&](int channel, int vectors) DWELL_LAMBDA {
    for (int64_t group = 0; group < groups; ++group) {
      const int64_t first = block.pixel_count * group / groups;
      multiply_in_stretches<Arithmetic, kPixels>(
          block, channel, vectors, first, (block.pixel_count * (group + 1) / groups) - first);
    }
  });
}

struct Float32 : FloatSums {
  DWELL_INLINE static V::F load_input(const std::byte* from) {
    return load_operand(reinterpret_cast<const float*>(from));
  }
  DWELL_INLINE static V::F load_inputs(const std::byte* from) {
    return V::as_floats(V::load_bytes(from));
  }
  template <int kLane>
  DWELL_INLINE static Sum multiply_add(Sum sum, V::F x, V::I weights) {
    return fma_by_lane<kLane>(x, V::as_floats(weights), sum);
  }
};

/// The loop of peak.h.
template <class Arithmetic, int kDepth>
int64_t spin_multipliers(int64_t rounds) {
  constexpr int kChains = 12;
  typename Arithmetic::Sum sums[kChains] = {};
  decltype(Arithmetic::load_input(nullptr)) x = {};
  V::I weights = {};
  for (int64_t round = 0; round < rounds; ++round) {
    unroll<kChains>([&](auto chain) DWELL_LAMBDA {
      V::keep_in_register(x);
      V::keep_in_register(weights);
      sums[chain] = Arithmetic::template multiply_add<0>(sums[chain], x, weights);
      V::keep_in_register(sums[chain]);
    });
  }
  return rounds * kChains * V::kLanes * kDepth;
}

}  // namespace DWELL_TARGET
}  // namespace dwell::cpu
