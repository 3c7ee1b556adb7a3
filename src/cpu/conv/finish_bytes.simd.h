// Applies a `Finish` to a tile of 8-bit sums, [pixel][vector].
#pragma once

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

/// For [pixel][vector] scaled sums. Tiles of all heights share it, so that they stay small.
template <bool kInGroups, int kVectors>
[[gnu::noinline]] void finish_dequantized(V::F* tile, int pixels, const Finish& finish,
                                          int64_t first_pixel, int channel) {
  const int size = pixels * kVectors;
  if constexpr (kInGroups) {
    for (int index = 0; index < size; index += kVectors) ungroup(tile + index);
  }
  const TileInMemory sums = {tile, pixels, kVectors, channel};
  activate_in_memory(sums, finish.shifts, finish);
  if (finish.channel_scales != nullptr) scale_channels(sums, finish);
  if (!finish.quantizes) {
    for (int index = 0; index < size; ++index) {
      const int first = channel + (index % kVectors * V::kLanes);
      V::F one[1][1] = {{tile[index]}};
      if (first < finish.channels)
        store_floats_of_tile(one, finish, first_pixel + (index / kVectors), first);
    }
    return;
  }
  if (const float divisor = finish.divisor; divisor != 1) {
    for (int index = 0; index < size; ++index) tile[index] /= divisor;
  }
  // Rounding makes a NaN or an overflow very negative, which is right for all but a large value.
  const auto rounded = [&, factor = finish.factor](int pixel, int vector) DWELL_LAMBDA {
    return V::round(V::min(V::splat(256.F), tile[(pixel * kVectors) + vector] * factor));
  };
  const auto store = [&](auto count) DWELL_LAMBDA {
    for (; pixels >= count; pixels -= count, first_pixel += count, tile += count * kVectors) {
      store_tile<false, count, kVectors>(
          rounded, [](auto&) DWELL_LAMBDA {}, finish, first_pixel, channel);
    }
  };
  store(Index<4>{});
  store(Index<1>{});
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
