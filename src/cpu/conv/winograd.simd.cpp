#include "cpu/conv/winograd.h"

#include "cpu/conv/finish.simd.h"
#include "cpu/simd/lanes.h"

namespace dwell::cpu::winograd {
namespace {

constexpr float kNear2 = kNear * kNear;
constexpr float kFar2 = kFar * kFar;

DWELL_INLINE V::F add_times(V::F sum, float factor, V::F x) {
  return V::fma(V::splat(factor), x, sum);
}

DWELL_INLINE void forward(V::F (&x)[kInputs]) {
  const V::F near_even = add_times(x[4], -kFar2, x[2]);
  const V::F near_odd = add_times(x[3], -kFar2, x[1]);
  const V::F far_even = add_times(x[4], -kNear2, x[2]);
  const V::F far_odd = add_times(x[3], -kNear2, x[1]);
  x[0] = add_times(add_times(x[4], -(kNear2 + kFar2), x[2]), kNear2 * kFar2, x[0]);
  x[5] = add_times(add_times(x[5], -(kNear2 + kFar2), x[3]), kNear2 * kFar2, x[1]);
  x[1] = add_times(near_even, kNear, near_odd);
  x[2] = add_times(near_even, -kNear, near_odd);
  x[3] = add_times(far_even, kFar, far_odd);
  x[4] = add_times(far_even, -kFar, far_odd);
}

/// Leaves the outputs in the first four.
DWELL_INLINE void backward(V::F (&x)[kInputs]) {
  const V::F near_even = x[1] + x[2];
  const V::F near_odd = x[1] - x[2];
  const V::F far_even = x[3] + x[4];
  const V::F far_odd = x[3] - x[4];
  x[0] += near_even + far_even;
  x[1] = add_times(near_odd * kNear, kFar, far_odd);
  x[2] = add_times(near_even * kNear2, kFar2, far_even);
  x[3] = add_times(add_times(x[5], kNear2 * kNear, near_odd), kFar2 * kFar, far_odd);
}

template <int kPixels>
DWELL_INLINE void measure_pixels(const Line& row, int first, int channels, const float* scales,
                                 float* energies) {
  V::F sums[kPixels] = {};
  along_run(channels, [&](int64_t channel, auto lanes) DWELL_LAMBDA {
    const V::F scale = load_floats(scales + channel, lanes);
    unroll<kPixels>([&](int pixel) DWELL_LAMBDA {
      const auto* from =
          reinterpret_cast<const float*>(row.data + ((first + pixel) * row.pixel_pitch));
      const V::F x = load_floats(from + channel, lanes) * scale;
      sums[pixel] = V::fma(x, x, sums[pixel]);
    });
  });
  unroll<kPixels>([&](int pixel) DWELL_LAMBDA {
    fold_lanes(sums[pixel], [](V::F a, V::F b) DWELL_LAMBDA { return a + b; });
    energies[first + pixel] = sums[pixel][0];
  });
}

void measure_row(const Line& row, int width, int channels, const float* scales, float* energies) {
  constexpr int kTogether = 4;
  int x = 0;
  for (; x + kTogether <= width; x += kTogether) {
    measure_pixels<kTogether>(row, x, channels, scales, energies);
  }
  for (; x < width; ++x) measure_pixels<1>(row, x, channels, scales, energies);
}

void transform_input(const InputTile& tile, Products products) {
  for (int channel = 0; channel < tile.channels; channel += V::kLanes) {
    const int count = tile.channels - channel;
    V::F columns[kInputs][kInputs];
    for (int y = 0; y < kInputs; ++y) {
      const Line& line = tile.lines[y];
      V::F row[kInputs] = {};
      unroll<kInputs>([&](auto x) DWELL_LAMBDA {
        const int column = tile.first_column + x;
        if (line.data == nullptr || column < 0 || column >= tile.width) return;
        const float* from =
            reinterpret_cast<const float*>(line.data + (column * line.pixel_pitch)) + channel;
        row[x] = count >= V::kLanes ? V::load(from) : V::load(from, count);
      });
      forward(row);
      unroll<kInputs>([&](auto x) DWELL_LAMBDA { columns[x][y] = row[x]; });
    }
    float* to = products.data + channel;
    for (const auto& stored : columns) {
      V::F column[kInputs];
      unroll<kInputs>([&](auto y) DWELL_LAMBDA { column[y] = stored[y]; });
      forward(column);
      unroll<kInputs>([&](auto y) DWELL_LAMBDA {
        V::store(std::exchange(to, to + products.pitch), column[y]);
      });
    }
  }
}

void transform_output(Products products, const OutputTile& tile) {
  for (int channel = 0; channel < tile.finishes[0].channels; channel += V::kLanes) {
    const float* from = products.data + channel;
    V::F rows[kOutputs][kInputs];
    for (int x = 0; x < kInputs; ++x) {
      V::F column[kInputs];
      unroll<kInputs>([&](auto y) DWELL_LAMBDA {
        column[y] = V::load(std::exchange(from, from + products.pitch));
      });
      backward(column);
      unroll<kOutputs>([&](auto y) DWELL_LAMBDA { rows[y][x] = column[y]; });
    }
    for (int y = 0; y < tile.rows; ++y) {
      V::F row[kInputs];
      unroll<kInputs>([&](auto x) DWELL_LAMBDA { row[x] = rows[y][x]; });
      backward(row);
      if (tile.columns == kOutputs) {
        V::F sums[kOutputs][1] = {{row[0]}, {row[1]}, {row[2]}, {row[3]}};
        finish_floats(sums, tile.finishes[y], 0, channel);
        continue;
      }
      const V::F partial[] = {row[0], row[1], row[2]};
      for (int x = 0; x < tile.columns; ++x) {
        V::F sum[1][1] = {{partial[x]}};
        finish_floats(sum, tile.finishes[y], x, channel);
      }
    }
  }
}

void finish_pixel(const float* sums, const Finish& row, int x) {
  for (int channel = 0; channel < row.channels; channel += V::kLanes) {
    V::F sum[1][1] = {{V::load(sums + channel)}};
    finish_floats(sum, row, x, channel);
  }
}

}  // namespace

template <>
Routines routines<kTarget>() {
  return {measure_row, transform_input, transform_output, finish_pixel};
}

}  // namespace dwell::cpu::winograd
