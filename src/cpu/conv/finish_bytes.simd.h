// Applies a `Finish` to a tile of 8-bit sums, [pixel][vector].
#pragma once

#include <algorithm>

#include "cpu/conv/finish.simd.h"

namespace dwell::cpu {
inline namespace DWELL_TARGET {

/// Stores `rounded(pixel, vector)` as bytes, which `limit` may change. One vector of bytes holds
/// `kTogether` pixels, which must then be adjacent and whole.
template <bool kInGroups, int kTogether, int kPixels, int kVectors, class Rounded, class Limit>
DWELL_INLINE void store_narrowed(Rounded rounded, Limit limit, const Finish& finish,
                                 int64_t first_pixel, int channel) {
  constexpr int kStores = (kPixels + kTogether - 1) / kTogether;
  constexpr int kCount = kVectors * V::kLanes;
  const int zero_point = finish.zero_point;
  V::I bytes[kStores];
  unroll<kStores>([&](auto store) DWELL_LAMBDA {
    V::I parts[4];
    unroll<4>([&](auto part) DWELL_LAMBDA {
      constexpr int kPixel = (decltype(store)::value * kTogether) + (part / kVectors);
      if constexpr (part < kTogether * kVectors && kPixel < kPixels) {
        parts[part] = rounded(Index<kPixel>{}, Index<part % kVectors>{});
      } else {
        parts[part] = parts[part == 1 ? 0 : part - 2];
      }
    });
    bytes[store] = kInGroups
                       ? V::narrow_in_groups(parts[0], parts[1], parts[2], parts[3], zero_point)
                       : V::narrow(parts[0], parts[1], parts[2], parts[3], zero_point);
  });
  limit(bytes);
  const int64_t pitch = finish.output_pitch * kTogether;
  const int count = finish.channels - channel;
  std::byte* const to = finish.output + (first_pixel * finish.output_pitch) + channel;
  if (kTogether > 1 || count >= kCount) {
    unroll<kStores>([&](auto store) DWELL_LAMBDA {
      constexpr int kLeft = kPixels - (store * kTogether);
      V::store_first_bytes<(kLeft < kTogether ? kLeft : kTogether) * kCount>(to + (store * pitch),
                                                                             bytes[store]);
    });
  } else {
    unroll<kStores>([&](auto store) DWELL_LAMBDA {
      V::store_bytes(to + (store * pitch), bytes[store], count);
    });
  }
}

/// The same, with as many pixels together as the output allows.
template <bool kInGroups, int kPixels, int kVectors, class Rounded, class Limit>
DWELL_INLINE void store_tile(Rounded rounded, Limit limit, const Finish& finish,
                             int64_t first_pixel, int channel) {
  if constexpr (kVectors <= 2 && kPixels >= 4) {
    constexpr int kCount = kVectors * V::kLanes;
    if (finish.output_pitch == kCount && finish.channels == kCount) {
      return store_narrowed<false, 4 / kVectors, kPixels, kVectors>(rounded, limit, finish,
                                                                    first_pixel, channel);
    }
  }
  store_narrowed<kInGroups, 1, kPixels, kVectors>(rounded, limit, finish, first_pixel, channel);
}

/// Puts four vectors whose channels are in the order of `narrow_in_groups` in the plain one.
DWELL_INLINE void ungroup(V::F* vectors) {
  const auto zip = [](V::F a, V::F b, V::F* to) DWELL_LAMBDA {
    [&]<int... kLane>(std::integer_sequence<int, kLane...>) DWELL_LAMBDA {
      constexpr auto kSource = [](int lane) {
        return (lane / 4 % 2 * V::kLanes) + (lane / 8 * 4) + (lane % 4);
      };
      to[0] = __builtin_shufflevector(a, b, kSource(kLane)...);
      to[1] = __builtin_shufflevector(a, b, kSource(V::kLanes + kLane)...);
    }
    (std::make_integer_sequence<int, V::kLanes>{});
  };
  V::F even[2];
  V::F odd[2];
  zip(vectors[0], vectors[2], even);
  zip(vectors[1], vectors[3], odd);
  zip(even[0], odd[0], vectors);
  zip(even[1], odd[1], vectors + 2);
}

/// The inverse, for what belongs to each channel.
DWELL_INLINE void group(V::F* vectors) {
  const auto unzip = [](V::F a, V::F b, V::F& even, V::F& odd) DWELL_LAMBDA {
    [&]<int... kLane>(std::integer_sequence<int, kLane...>) DWELL_LAMBDA {
      even = __builtin_shufflevector(a, b, ((kLane / 4 * 8) + (kLane % 4))...);
      odd = __builtin_shufflevector(a, b, ((kLane / 4 * 8) + 4 + (kLane % 4))...);
    }
    (std::make_integer_sequence<int, V::kLanes>{});
  };
  V::F even[2];
  V::F odd[2];
  unzip(vectors[0], vectors[1], even[0], odd[0]);
  unzip(vectors[2], vectors[3], even[1], odd[1]);
  unzip(even[0], even[1], vectors[0], vectors[2]);
  unzip(odd[0], odd[1], vectors[1], vectors[3]);
}

/// Brings each channel to its own range.
DWELL_INLINE void scale_channels(const TileInMemory& tile, const Finish& finish) {
  if (finish.divides_channels) {
    tile.map(finish.channel_scales, [](V::F x, V::F scale) DWELL_LAMBDA { return x / scale; });
  } else {
    tile.map(finish.channel_scales, [](V::F x, V::F scale) DWELL_LAMBDA { return x * scale; });
  }
  if (finish.channel_zero_points == nullptr) return;
  tile.map(finish.channel_zero_points,
           [](V::F x, V::F zero_point) DWELL_LAMBDA { return nearest_whole(x) + zero_point; });
}

/// Stores `activated(x)` for each x of a tile, in one pass through the registers.
template <bool kInGroups, int kVectors, class Activated>
DWELL_INLINE void store_activated(const V::F* tile, int pixels, const Finish& given,
                                  int64_t first_pixel, int channel, Activated activated) {
  // The stores could change the original, for all that the compiler knows.
  const Finish finish = {
      .output = given.output, .output_pitch = given.output_pitch, .channels = given.channels};
  if (given.factors == nullptr) {
    for (; pixels > 0; --pixels, ++first_pixel, tile += kVectors) {
      V::F row[1][kVectors];
      unroll<kVectors>([&](auto vector) DWELL_LAMBDA { row[0][vector] = activated(tile[vector]); });
      if constexpr (kInGroups) ungroup(row[0]);
      unroll<kVectors>([&](auto vector) DWELL_LAMBDA {
        const int first = channel + (vector * V::kLanes);
        V::F one[1][1] = {{row[0][vector]}};
        if (first < finish.channels) store_floats_of_tile(one, finish, first_pixel, first);
      });
    }
    return;
  }
  V::F factors[kVectors];
  V::F offsets[kVectors];
  unroll<kVectors>([&](auto vector) DWELL_LAMBDA {
    factors[vector] = V::load(given.factors + channel + (vector * V::kLanes));
    offsets[vector] = V::as_floats(V::load_bytes(given.offsets + channel + (vector * V::kLanes)));
  });
  if constexpr (kInGroups) {
    group(factors);
    group(offsets);
  }
  // Rounding makes a NaN or an overflow very negative, which is right for all but a large value.
  const auto rounded = [&](int pixel, int vector) DWELL_LAMBDA {
    const V::F steps = activated(tile[(pixel * kVectors) + vector]) * factors[vector];
    return V::round(V::min(V::splat(256.F), steps)) + V::as_integers(offsets[vector]);
  };
  const auto unlimited = [](auto&) DWELL_LAMBDA {};
  if constexpr (kVectors <= 2) {
    // As many pixels as fill a vector of bytes.
    constexpr int kTogether = 4 / kVectors;
    const bool are_adjacent =
        finish.output_pitch == kVectors * V::kLanes && finish.channels == kVectors * V::kLanes;
    for (; are_adjacent && pixels >= kTogether;
         pixels -= kTogether, first_pixel += kTogether, tile += 4) {
      store_narrowed<false, kTogether, kTogether, kVectors>(rounded, unlimited, finish, first_pixel,
                                                            channel);
    }
  }
  for (; pixels > 0; --pixels, ++first_pixel, tile += kVectors) {
    store_narrowed<kInGroups, 1, 1, kVectors>(rounded, unlimited, finish, first_pixel, channel);
  }
}

/// Whether more depends on the channel than `store_activated` knows of.
DWELL_INLINE bool has_rare_steps(const Finish& finish) {
  return finish.activation == Activation::prelu || finish.shifts != nullptr ||
         finish.channel_scales != nullptr || finish.divisor != 1;
}

/// For [pixel][vector] scaled sums. Tiles of all heights share it, so that they stay small.
template <bool kInGroups, int kVectors>
[[gnu::noinline]] void finish_dequantized(V::F* tile, int pixels, const Finish& finish,
                                          int64_t first_pixel, int channel) {
  const int size = pixels * kVectors;
  const bool is_rare = has_rare_steps(finish);
  if constexpr (kInGroups) {
    // In the plain order, the vectors past the last channel need no work.
    const int used = std::min((finish.channels - channel + V::kLanes - 1) / V::kLanes, kVectors);
    if (is_rare || used < kVectors) {
      for (int pixel = 0; pixel < pixels; ++pixel) {
        V::F row[kVectors];
        unroll<kVectors>([&](int vector)
                             DWELL_LAMBDA { row[vector] = tile[(pixel * kVectors) + vector]; });
        ungroup(row);
        unroll<kVectors>([&](int vector) DWELL_LAMBDA {
          if (vector < used) tile[(pixel * used) + vector] = row[vector];
        });
      }
      return unroll<kVectors>([&](auto last) DWELL_LAMBDA {
        if (used == last + 1)
          finish_dequantized<false, last + 1>(tile, pixels, finish, first_pixel, channel);
      });
    }
  } else if (finish.residual_channels > channel) {
    for (int pixel = 0; pixel < pixels; ++pixel) {
      add_residual(reinterpret_cast<V::F(&)[1][kVectors]>(tile[pixel * kVectors]), finish,
                   first_pixel + pixel, channel);
    }
  }
  // The long activations are faster in a loop of their own.
  Activation activation = finish.activation;
  if (is_rare || activation == Activation::gelu) {
    const TileInMemory sums = {tile, pixels, kVectors, channel};
    activate_in_memory<true>(sums, finish.shifts, finish);
    if (finish.channel_scales != nullptr) scale_channels(sums, finish);
    if (const float divisor = finish.divisor; divisor != 1) {
      for (int index = 0; index < size; ++index) tile[index] /= divisor;
    }
    activation = Activation::none;
  } else if (activation == Activation::silu) {
    for (int index = 0; index < size; ++index) tile[index] = Math<true>::silu(tile[index]);
    activation = Activation::none;
  }
  const auto store = [&](auto activated) DWELL_LAMBDA {
    store_activated<kInGroups, kVectors>(tile, pixels, finish, first_pixel, channel, activated);
  };
  if (activation == Activation::none) return store([](V::F x) DWELL_LAMBDA { return x; });
  if (activation == Activation::hard_swish) {
    return store([](V::F x) DWELL_LAMBDA { return V::hard_swish(x); });
  }
  store([low = V::splat(finish.low), high = V::splat(finish.high)](V::F x)
            DWELL_LAMBDA { return V::clamp(x, low, high); });
}

/// `scales` follows the lanes of the sums. With `kInGroups` those are in the order that
/// `narrow_in_groups` undoes.
template <bool kInGroups, int kPixels, int kVectors, class Scales>
DWELL_INLINE void finish_bytes(V::I (&sums)[kPixels][kVectors], Scales scales, const Finish& finish,
                               int64_t first_pixel, int channel) {
  if (finish.dequantizes) [[unlikely]] {
    V::F tile[kPixels * kVectors];
    for_tile<kPixels, kVectors>([&](auto pixel, auto vector) DWELL_LAMBDA {
      tile[(pixel * kVectors) + vector] = V::to_float(sums[pixel][vector]) * scales(vector);
    });
    return finish_dequantized<kInGroups, kVectors>(tile, kPixels, finish, first_pixel, channel);
  }
  if (!V::kRoundSaturates && finish.may_overflow) [[unlikely]] {
    // Cut each sum down to where it still saturates. Negative ones convert to the least int32.
    for_tile<kPixels, kVectors>([&](auto pixel, auto vector) DWELL_LAMBDA {
      const V::I limit = V::round(V::min(256.F / scales(vector), V::splat(2e9F))) + 1;
      V::I& sum = sums[pixel][vector];
      sum = scales(vector) > kLargestSafeScale && sum > limit ? limit : sum;
    });
  }
  const auto rounded = [&](auto pixel, auto vector) DWELL_LAMBDA {
    return V::round_number(V::to_float(sums[pixel][vector]) * scales(vector));
  };
  const auto clamp = [&]<int kCount>(V::I(&bytes)[kCount]) DWELL_LAMBDA {
    if (finish.activation != Activation::clamp) return;
    unroll<kCount>([&](auto index) DWELL_LAMBDA {
      bytes[index] = V::min_bytes(V::max_bytes(bytes[index], V::splat(finish.low_bytes)),
                                  V::splat(finish.high_bytes));
    });
  };
  store_tile<kInGroups, kPixels, kVectors>(rounded, clamp, finish, first_pixel, channel);
}

}  // namespace DWELL_TARGET
}  // namespace dwell::cpu
