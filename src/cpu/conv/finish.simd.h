// Applies a `Finish` to a tile of float sums, [pixel][vector].
#pragma once

#include "cpu/conv/finish.h"
#include "cpu/simd/bfloat16.h"
#include "cpu/simd/math.h"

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

/// The longer ways to finish take a tile's sums through memory, so that all sizes of tile can share
/// their code.
struct TileInMemory {
  /// [pixel][vector].
  V::F* sums;
  int pixels;
  int vectors;
  int channel;

  /// Replaces each sum by `function(sum, operand)`, with an operand for each channel if there are
  /// any.
  template <class Function>
  DWELL_INLINE void map(const float* operands, Function function) const {
    const TileInMemory tile = *this;
    for (int vector = 0; vector < tile.vectors; ++vector) {
      const V::F operand =
          operands != nullptr ? V::load(operands + tile.channel + (vector * V::kLanes)) : -V::F{};
      for (int index = vector; index < tile.pixels * tile.vectors; index += tile.vectors) {
        tile.sums[index] = function(tile.sums[index], operand);
      }
    }
  }
};

/// Adds `shifts` first, unless that is null.
template <bool kReproducible>
[[gnu::noinline]] void activate_in_memory(const TileInMemory& tile, const float* shifts,
                                          const Finish& finish) {
  const auto map = [&](auto function) DWELL_LAMBDA {
    tile.map(shifts, [&](V::F x, V::F shift) DWELL_LAMBDA { return function(x + shift); });
  };
  const V::F low = V::splat(finish.low);
  const V::F high = V::splat(finish.high);
  switch (finish.activation) {
    case Activation::relu:
    case Activation::clamp: return map([&](V::F x) DWELL_LAMBDA { return V::clamp(x, low, high); });
    case Activation::hard_swish: return map([](V::F x) DWELL_LAMBDA { return V::hard_swish(x); });
    case Activation::silu:
      return map([](V::F x) DWELL_LAMBDA { return Math<kReproducible>::silu(x); });
    case Activation::gelu:
      return map([](V::F x) DWELL_LAMBDA { return Math<kReproducible>::gelu(x); });
    case Activation::none:
    case Activation::prelu: break;
  }
  if (shifts != nullptr) map([](V::F x) DWELL_LAMBDA { return x; });
  if (finish.activation == Activation::none) return;
  tile.map(finish.slopes, [](V::F x, V::F slope) DWELL_LAMBDA { return x < 0 ? x * slope : x; });
}

inline constexpr bool kFinishesBfloat16 = finishes_bfloat16(kTarget, V::kLanes);

template <int kPixels, int kVectors>
DWELL_INLINE void add_residual(V::F (&sums)[kPixels][kVectors], const Finish& finish,
                               int64_t first_pixel, int channel) {
  const int64_t pitch = finish.residual_pitch;
  unroll<kVectors>([&](auto vector) DWELL_LAMBDA {
    const int first = channel + (vector * V::kLanes);
    const int count = finish.residual_channels - first;
    if (count <= 0) return;
    const auto add = [&](int element_bytes, auto load) DWELL_LAMBDA {
      const std::byte* from = finish.residual + (first_pixel * pitch) + (first * element_bytes);
      unroll<kPixels>([&](auto pixel)
                          DWELL_LAMBDA { sums[pixel][vector] += load(from + (pixel * pitch)); });
    };
    const int lanes = count < V::kLanes ? count : V::kLanes;
    if (kFinishesBfloat16 && finish.residual_is_bfloat16) {
      add(2, [=](const std::byte* from) DWELL_LAMBDA { return load_bfloat16(from, lanes); });
    } else if (!V::kHasMasks && lanes == V::kLanes) {
      add(4, [](const std::byte* from) DWELL_LAMBDA { return V::as_floats(V::load_bytes(from)); });
    } else {
      add(4, [=](const std::byte* from)
                 DWELL_LAMBDA { return V::load(reinterpret_cast<const float*>(from), lanes); });
    }
  });
}

template <bool kReproducible, int kPixels, int kVectors>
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
      return x * V::clamp(V::fma<kReproducible>(x, V::splat(1 / 6.F), V::splat(0.5F)), V::F{},
                          V::splat(1.F));
    });
  } else if (activation == Activation::prelu) {
    map([slopes = finish.slopes + channel](V::F x, int vector)
            DWELL_LAMBDA { return x < 0 ? x * V::load(slopes + (vector * V::kLanes)) : x; });
  } else if constexpr (kFinishesBfloat16) {
    // These need more registers than a tile leaves.
    V::F tile[kPixels * kVectors];
    for_tile<kPixels, kVectors>([&](auto pixel, auto vector) DWELL_LAMBDA {
      tile[(pixel * kVectors) + vector] = sums[pixel][vector];
    });
    activate_in_memory<kReproducible>({tile, kPixels * kVectors, 1, channel}, nullptr, finish);
    for_tile<kPixels, kVectors>([&](auto pixel, auto vector) DWELL_LAMBDA {
      sums[pixel][vector] = tile[(pixel * kVectors) + vector];
    });
  }
}

template <int kPixels, int kVectors>
DWELL_INLINE void store_floats_of_tile(V::F (&sums)[kPixels][kVectors], const Finish& finish,
                                       int64_t first_pixel, int channel) {
  const int64_t pitch = finish.output_pitch;
  const int left = finish.channels - channel - ((kVectors - 1) * V::kLanes);
  const int last_lanes = left < V::kLanes ? left : V::kLanes;
  const auto store = [&](int element_bytes, auto lanes, auto store_vector) DWELL_LAMBDA {
    std::byte* to = finish.output + (first_pixel * pitch) + (channel * element_bytes);
    for_tile<kPixels, kVectors>([&](auto pixel, auto vector) DWELL_LAMBDA {
      std::byte* const address = to + (vector * V::kLanes * element_bytes);
      if constexpr (vector + 1 < kVectors) {
        store_vector(address, sums[pixel][vector], Whole{});
      } else {
        store_vector(address, sums[pixel][vector], lanes);
        to += pitch;
      }
    });
  };
  const auto as_floats = [](std::byte* to, V::F x, auto lanes)
                             DWELL_LAMBDA { store_floats(reinterpret_cast<float*>(to), x, lanes); };
  if constexpr (kFinishesBfloat16 && kVectors % 2 == 0) {
    if (finish.output_is_bfloat16 && last_lanes == V::kLanes) {
      std::byte* const to = finish.output + (first_pixel * pitch) + (channel * 2);
      return for_tile<kPixels, kVectors / 2>([&](auto pixel, auto two) DWELL_LAMBDA {
        store_bfloat16_twice(to + (pixel * pitch) + (two * V::kBytes), sums[pixel][2 * two],
                             sums[pixel][(2 * two) + 1]);
      });
    }
  }
  if (kFinishesBfloat16 && finish.output_is_bfloat16) {
    store(2, last_lanes,
          [](std::byte* to, V::F x, auto lanes) DWELL_LAMBDA { store_bfloat16(to, x, lanes); });
  } else if (last_lanes == V::kLanes) {
    store(4, Whole{}, as_floats);
  } else {
    store(4, last_lanes, as_floats);
  }
}

/// Only a target without `kHasFma` needs `kReproducible`.
template <bool kReproducible = false, int kPixels, int kVectors>
DWELL_INLINE void finish_floats(V::F (&sums)[kPixels][kVectors], const Finish& finish,
                                int64_t first_pixel, int channel) {
  if (finish.residual_channels > channel) add_residual(sums, finish, first_pixel, channel);
  activate<kReproducible>(sums, finish, channel);
  store_floats_of_tile(sums, finish, first_pixel, channel);
}

}  // namespace DWELL_TARGET
}  // namespace dwell::cpu
