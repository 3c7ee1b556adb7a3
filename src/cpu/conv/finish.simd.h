// Applies a `Finish` to a tile of float sums, [pixel][vector].
#pragma once

#include "cpu/conv/finish.h"
#include "cpu/simd/vector.h"

namespace dwell::cpu {
inline namespace DWELL_TARGET {

template <int kVectors, class Places>
struct TileUnroller;

template <int kVectors, int... kPlace>
struct TileUnroller<kVectors, std::integer_sequence<int, kPlace...>> {
  template <class Body>
  DWELL_INLINE void operator()(Body body) const {
    (body(Index<kPlace / kVectors>{}, Index<kPlace % kVectors>{}), ...);
  }
};

/// As `unroll`, for `body(pixel, vector)`.
template <int kPixels, int kVectors>
inline constexpr TileUnroller<kVectors, std::make_integer_sequence<int, kPixels * kVectors>>
    for_tile;

template <int kPixels, int kVectors>
DWELL_INLINE void add_residual(V::F (&sums)[kPixels][kVectors], const Finish& finish,
                               int64_t first_pixel, int channel) {
  const int64_t pitch = finish.residual_pitch;
  unroll<kVectors>([&](auto vector) DWELL_LAMBDA {
    const int first = channel + (vector * V::kLanes);
    const int count = finish.residual_channels - first;
    if (count <= 0) return;
    const std::byte* from = finish.residual + (first_pixel * pitch) + (first * sizeof(float));
    if (count >= V::kLanes) {
      unroll<kPixels>([&](auto pixel) DWELL_LAMBDA {
        sums[pixel][vector] += V::load(reinterpret_cast<const float*>(from + (pixel * pitch)));
      });
    } else {
      unroll<kPixels>([&](auto pixel) DWELL_LAMBDA {
        sums[pixel][vector] +=
            V::load(reinterpret_cast<const float*>(from + (pixel * pitch)), count);
      });
    }
  });
}

template <int kPixels, int kVectors>
DWELL_INLINE void activate(V::F (&sums)[kPixels][kVectors], const Finish& finish, int channel) {
  const auto map = [&](auto function) DWELL_LAMBDA {
    for_tile<kPixels, kVectors>([&](auto pixel, auto vector) DWELL_LAMBDA {
      sums[pixel][vector] = function(sums[pixel][vector], vector);
    });
  };
  const Activation activation = finish.activation;
  if (activation == Activation::none) return;
  if (activation <= Activation::clamp) {
    map([low = V::splat(finish.low)](V::F x, int) DWELL_LAMBDA { return V::at_least(x, low); });
    if (activation == Activation::relu) return;
    map([high = V::splat(finish.high)](V::F x, int) DWELL_LAMBDA { return V::at_most(x, high); });
  } else if (activation == Activation::hard_swish) {
    map([](V::F x, int) DWELL_LAMBDA {
      return x * V::clamp(V::fma(x, V::splat(1 / 6.F), V::splat(0.5F)), V::F{}, V::splat(1.F));
    });
  } else {
    map([slopes = finish.slopes + channel](V::F x, int vector)
            DWELL_LAMBDA { return x < 0 ? x * V::load(slopes + (vector * V::kLanes)) : x; });
  }
}

template <int kPixels, int kVectors>
DWELL_INLINE void finish_floats(V::F (&sums)[kPixels][kVectors], const Finish& finish,
                                int64_t first_pixel, int channel) {
  if (finish.residual_channels > channel) add_residual(sums, finish, first_pixel, channel);
  activate(sums, finish, channel);
  const int64_t pitch = finish.output_pitch;
  const int last_count = finish.channels - channel - ((kVectors - 1) * V::kLanes);
  std::byte* const first = finish.output + (first_pixel * pitch) + (channel * sizeof(float));
  const auto store = [&](auto store_last) DWELL_LAMBDA {
    std::byte* to = first;
    for_tile<kPixels, kVectors>([&](auto pixel, auto vector) DWELL_LAMBDA {
      float* address = reinterpret_cast<float*>(to) + (vector * V::kLanes);
      if constexpr (vector + 1 < kVectors) {
        V::store(address, sums[pixel][vector]);
      } else {
        store_last(address, sums[pixel][vector]);
        to += pitch;
      }
    });
  };
  if (last_count >= V::kLanes) {
    store([](float* to, V::F value) DWELL_LAMBDA { V::store(to, value); });
  } else {
    store([=](float* to, V::F value) DWELL_LAMBDA { V::store(to, value, last_count); });
  }
}

}  // namespace DWELL_TARGET
}  // namespace dwell::cpu
