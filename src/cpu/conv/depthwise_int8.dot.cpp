#include "cpu/conv/depthwise.simd.h"
#include "cpu/conv/finish_bytes.simd.h"
#include "cpu/simd/byte_rows.h"

namespace dwell::cpu {
namespace {

template <int kTaps, int kStride, int kPixels>
struct ByteTile {
  using Sums = V::I[kPixels][4];

  template <class Form, class Load>
  DWELL_INLINE static void add_group(Sums& sums, const DepthwiseRow& row, int x, int channel,
                                     const Line* lines, const std::byte* weights, Load load) {
    const int64_t first = row.first_column + (x * (kTaps == kAny ? row.stride : kStride));
    const std::byte* from[Form::kRows];
    unroll<Form::kRows>([&](auto line) DWELL_LAMBDA {
      from[line] = lines[line].data + (first * lines[line].pixel_pitch) + channel;
    });
    V::I lanes[4];
    walk_columns<kTaps, kStride, kPixels>(
        row, x,
        [&](int column, bool inside) DWELL_LAMBDA {
          // Four vectors for each tap do not fit beside the sums.
          if constexpr (Form::kTapVectors >= 4) V::load_anew(weights);
          V::I rows[Form::kRows];
          unroll<Form::kRows>([&](auto line) DWELL_LAMBDA {
            rows[line] =
                load(inside ? from[line] + (kTaps == kAny ? column * lines[line].pixel_pitch : 0)
                            : row.padding + channel);
            V::keep_in_register(rows[line]);
          });
          Form::spread(rows, lanes);
          if constexpr (kTaps != kAny) {
            unroll<Form::kRows>([&](auto line)
                                    DWELL_LAMBDA { from[line] += lines[line].pixel_pitch; });
          }
        },
        [&](auto pixel, int tap) DWELL_LAMBDA {
          unroll<4>([&](auto vector) DWELL_LAMBDA {
            sums[pixel][vector] =
                Form::template add<vector>(sums[pixel][vector], lanes[vector],
                                           weights + (tap * Form::kTapVectors * V::kBytes));
          });
        });
  }

  template <class Form, class Load>
  DWELL_INLINE static void add_parts(Sums& sums, const DepthwiseRow& row, int x, int channel,
                                     const std::byte* weights, int parts, Load load) {
    int line = 0;
    for (int left = parts * row.line_count; left > 0; left -= Form::kRows) {
      add_group<Form>(sums, row, x, channel, row.lines + line, weights, load);
      weights += (kTaps == kAny ? row.taps : kTaps) * Form::kTapVectors * V::kBytes;
      line = line + Form::kRows < row.line_count ? line + Form::kRows : 0;
    }
  }

  template <class Load>
  DWELL_INLINE static void run_block(const DepthwiseRow& row, int x, int channel,
                                     const std::byte* block, Load load) {
    Sums sums;
    for_tile<kPixels, 4>([&](auto pixel, auto vector) DWELL_LAMBDA {
      sums[pixel][vector] = V::load_bytes(block + (vector * V::kBytes));
    });
    const std::byte* weights = block + (kInt8DepthwiseHeaderVectors * V::kBytes);
    const int parts = *reinterpret_cast<const int32_t*>(block + (8 * V::kBytes));
    if constexpr (std::is_void_v<MagnitudeRows>) {
      add_parts<SignedRows>(sums, row, x, channel, weights, parts, load);
    } else if (parts == kMagnitudesAndSigns) {
      add_parts<MagnitudeRows>(sums, row, x, channel, weights, 1, load);
    } else {
      add_parts<SignedRows>(sums, row, x, channel, weights, 1, load);
    }
    const auto scales = [&](int vector) DWELL_LAMBDA {
      return V::as_floats(V::load_bytes(block + ((4 + vector) * V::kBytes)));
    };
    finish_bytes<true>(sums, scales, row.finish, x, channel);
  }

  DWELL_INLINE static void run(DepthwiseRows rows, int x) {
    const int channels = rows[0].finish.channels;
    const std::byte* block = rows[0].weights;
    for (int channel = 0; channel < channels; channel += V::kBytes, block += rows[0].block_pitch) {
      const auto run_down = [&](auto load) DWELL_LAMBDA {
        for (const DepthwiseRow& row : rows) run_block(row, x, channel, block, load);
      };
      const int count = channels - channel < V::kBytes ? channels - channel : V::kBytes;
      if (!V::kHasMasks && count == V::kBytes) {
        run_down([](const std::byte* from) DWELL_LAMBDA { return V::load_bytes(from); });
      } else {
        run_down([=](const std::byte* from) DWELL_LAMBDA { return V::load_bytes(from, count); });
      }
    }
  }
};

}  // namespace

template <>
DepthwiseRoutines int8_depthwise_routines<kTarget>() {
  if constexpr (V::kHasMasks) {
    return depthwise_routines<ByteTile, 4, 3, 2, 1>();
  } else if constexpr (V::kRegisters == 32) {
    return depthwise_routines<ByteTile, 4, 2, 1>();
  } else {
    return depthwise_routines<ByteTile, 2, 1>();
  }
}

}  // namespace dwell::cpu
