#include "cpu/conv/depthwise.simd.h"
#include "cpu/simd/lanes.h"
#include "cpu/simd/permute.h"
#include "cpu/simd/sum.h"

namespace dwell::cpu {
namespace {

template <bool kGrouped, bool kReproducible, int kTaps, int kStride, int kPixels>
struct AnyFloatTile {
  /// Adds one input row, whose pixels `load` reads.
  template <class Load>
  DWELL_INLINE static void add_line(V::F (&sums)[kPixels][1], const DepthwiseRow& row, int x,
                                    const std::byte* from, int64_t pitch, const float* weights,
                                    Load load) {
    V::F factors[kTaps + 1];
    unroll<kTaps>([&](auto tap) DWELL_LAMBDA {
      factors[tap] = V::load(weights + (tap * V::kLanes));
      V::keep_in_register(factors[tap]);
    });
    V::F input;
    walk_columns<kTaps, kStride, kPixels>(
        row, x,
        [&](int column, bool inside) DWELL_LAMBDA {
          const std::byte* address =
              kTaps == kAny ? from + (column * pitch) : std::exchange(from, from + pitch);
          input = inside ? load(reinterpret_cast<const float*>(address)) : V::F{};
          V::keep_in_register(input);
        },
        [&](auto pixel, int tap) DWELL_LAMBDA {
          const V::F factor = kTaps == kAny ? V::load(weights + (tap * V::kLanes)) : factors[tap];
          sums[pixel][0] = V::fma<kReproducible>(input, factor, sums[pixel][0]);
        });
  }

  template <class Load>
  DWELL_INLINE static void run_block(const DepthwiseRow& row, int x, int channel,
                                     const float* block, Load load) {
    const int taps = kTaps == kAny ? row.taps : kTaps;
    const int width = kGrouped ? row.group_width : 1;
    const int64_t first = row.first_column + (x * (kTaps == kAny ? row.stride : kStride));
    V::F sums[kPixels][1];
    unroll<kPixels>([&](auto pixel) DWELL_LAMBDA { sums[pixel][0] = V::load(block); });
    const float* weights = block + (V::kLanes * (1 + (row.first_line * taps * width)));
    for (const Line* line = row.lines; line != row.lines + row.line_count; ++line) {
      const std::byte* from = line->data + (first * line->pixel_pitch) + (channel * sizeof(float));
      for (int member = 0; member < width; ++member, weights += taps * V::kLanes) {
        const V::I sources = (lane_indices() & -width) + member;
        add_line(sums, row, x, from, line->pixel_pitch, weights,
                 [&](const float* pixel) DWELL_LAMBDA {
                   return kGrouped ? permute(load(pixel), sources) : load(pixel);
                 });
      }
    }
    finish_floats<kReproducible>(sums, row.finish, x, channel);
  }

  DWELL_INLINE static void run(DepthwiseRows rows, int x) {
    const int channels = rows[0].finish.channels;
    const std::byte* block = rows[0].weights;
    const auto run_down = [&](int channel, auto load) DWELL_LAMBDA {
      for (const DepthwiseRow& row : rows) {
        run_block(row, x, channel, reinterpret_cast<const float*>(block), load);
      }
      block += rows[0].block_pitch;
    };
    int channel = 0;
    for (; channel + V::kLanes <= channels; channel += V::kLanes) {
      run_down(channel, [](const float* from) DWELL_LAMBDA { return V::load(from); });
    }
    if (channel == channels) return;
    run_down(channel, [count = channels - channel](const float* from)
                          DWELL_LAMBDA { return V::load(from, count); });
  }
};

template <int kTaps, int kStride, int kPixels>
using FloatTile = AnyFloatTile<false, false, kTaps, kStride, kPixels>;
template <int kTaps, int kStride, int kPixels>
using GroupedTile = AnyFloatTile<true, false, kTaps, kStride, kPixels>;
template <int kTaps, int kStride, int kPixels>
using EmulatedTile = AnyFloatTile<false, true, kTaps, kStride, kPixels>;

template <int kTaps, int kStride, int kPixels>
struct LongTile {
  DWELL_INLINE static void run_block(const DepthwiseRow& row, int x, int channel,
                                     const float* block) {
    const int lanes = std::min(V::kLanes, row.finish.channels - channel);
    const int64_t first = row.first_column + (x * row.stride);
    LongSum totals[kPixels];
    const float* weights = block + (V::kLanes * (1 + (int64_t{row.first_line} * row.taps)));
    for (const Line* line = row.lines; line != row.lines + row.line_count; ++line) {
      V::F input;
      walk_columns<kTaps, kStride, kPixels>(
          row, x,
          [&](int column, bool inside) DWELL_LAMBDA {
            const auto* pixel =
                reinterpret_cast<const float*>(line->data + ((first + column) * line->pixel_pitch));
            input = !inside              ? V::F{}
                    : lanes == V::kLanes ? V::load(pixel + channel)
                                         : V::load(pixel + channel, lanes);
          },
          [&](auto pixel, int tap)
              DWELL_LAMBDA { totals[pixel].add(input * V::load(weights + (tap * V::kLanes))); });
      weights += row.taps * V::kLanes;
    }
    V::F sums[kPixels][1];
    unroll<kPixels>([&](auto pixel)
                        DWELL_LAMBDA { sums[pixel][0] = totals[pixel].total() + V::load(block); });
    finish_floats<!V::kHasFma>(sums, row.finish, x, channel);
  }

  DWELL_INLINE static void run(DepthwiseRows rows, int x) {
    for (const DepthwiseRow& row : rows) {
      for (int channel = 0; channel < row.finish.channels; channel += V::kLanes) {
        const std::byte* block = row.weights + (channel / V::kLanes * row.block_pitch);
        run_block(row, x, channel, reinterpret_cast<const float*>(block));
      }
    }
  }
};

template <int... kSizes>
DepthwiseRoutines float_routines() {
  DepthwiseRoutines routines = depthwise_routines<FloatTile, kSizes...>();
  routines.long_sums = cover_rows<LongTile, kAny, kAny, 4, 1>;
  if constexpr (!V::kHasFma) routines.emulated_fma = cover_rows<EmulatedTile, kAny, kAny, 4, 1>;
  // The others have no fast permutation of floats.
  if constexpr (V::kLanes > 4 || kTarget == Target::neon) {
    constexpr int kWidest = V::kRegisters == 32 ? 14 : 10;
    routines.grouped[0] = cover_rows<GroupedTile, 3, 1, kWidest, 8, 7, 4, 1>;
    routines.grouped[1] = cover_rows<GroupedTile, 3, 2, 8, 7, 4, 1>;
  }
  return routines;
}

}  // namespace

template <>
DepthwiseRoutines f32_depthwise_routines<kTarget>() {
  // Each tile has a fixed cost, so the widths of common maps should take few of them.
  if constexpr (kTarget == Target::neon) {
    return float_routines<14, 7, 4, 2, 1>();
  } else if constexpr (V::kRegisters == 32) {
    return float_routines<14, 10, 8, 7, 6, 4, 3, 2, 1>();
  } else if constexpr (kTarget == Target::portable || kTarget == Target::sse41) {
    return float_routines<4, 1>();
  } else {
    return float_routines<7, 4, 2, 1>();
  }
}

}  // namespace dwell::cpu
