// The routines of matrix.h on tile registers. A strip's steps already lie as a tile wants them. The
// pixels' inputs are first copied into rows, unless they are such rows. Two tiles of pixels meet
// two of weights, and the vector unit finishes the last sums while the tile unit makes the next.
#include "cpu/conv/finish_bytes.simd.h"
#include "cpu/conv/staging.simd.h"
#include "cpu/peak.h"
#include "cpu/simd/tiles.h"

namespace dwell::cpu {
namespace {

constexpr int kSide = V::kLanes;
constexpr int kTileBytes = kSide * V::kBytes;
/// The vectors of channels and the pixels that are finished together.
constexpr int kPanel = 4;
constexpr int kFinishedPixels = 4;
// Tiles 0 to 3 hold the sums.
constexpr int kFirstInput = 4;
constexpr int kFirstWeights = 6;

DWELL_INLINE int64_t at_most(int64_t count, int64_t most) { return count < most ? count : most; }

struct TileBytes {
  static constexpr int kHeaderBytes = 3 * V::kBytes;

  template <int kSum, int kLeft, int kRight>
  DWELL_INLINE static void add_product(Tiles& tiles) {
    tiles.add_byte_product<kSum, kLeft, kRight>();
  }

  template <int kPixels, int kVectors>
  DWELL_INLINE static void finish(V::I (&sums)[kPixels][kVectors], const MatrixBlock& block,
                                  int64_t first, int channel) {
    const std::byte* strips = block.weights + (channel / kSide * block.strip_pitch);
    const auto header = [&](int vector, int part) DWELL_LAMBDA {
      return V::load_bytes(strips + (vector * block.strip_pitch) + (part * V::kBytes));
    };
    if (block.pixel_sums != nullptr) {
      for_tile<kPixels, kVectors>([&](auto pixel, auto vector) DWELL_LAMBDA {
        sums[pixel][vector] += header(vector, 2) * block.pixel_sums[first + pixel];
      });
    }
    finish_bytes<false>(
        sums, [&](int vector) DWELL_LAMBDA { return V::as_floats(header(vector, 1)); },
        block.finish, first, channel);
  }
};

struct TileBfloat16 {
  static constexpr int kHeaderBytes = V::kBytes;

  template <int kSum, int kLeft, int kRight>
  DWELL_INLINE static void add_product(Tiles& tiles) {
    tiles.add_bfloat16_product<kSum, kLeft, kRight>();
  }

  template <int kPixels, int kVectors>
  DWELL_INLINE static void finish(V::I (&sums)[kPixels][kVectors], const MatrixBlock& block,
                                  int64_t first, int channel) {
    V::F floats[kPixels][kVectors];
    for_tile<kPixels, kVectors>([&](auto pixel, auto vector) DWELL_LAMBDA {
      floats[pixel][vector] = V::as_floats(sums[pixel][vector]);
    });
    finish_floats(floats, block.finish, first, channel);
  }
};

/// The sums of one panel for up to two tiles of pixels, from the tiles until they are stored.
struct Sums {
  V::I rows[2 * kSide][kPanel];
  int64_t first_pixel = 0;
  int channel = 0;
  int vectors = 0;
  int pixels = 0;
  int finished = 0;
};

template <class Arithmetic, int kVectors>
void finish_rows(const MatrixBlock& block, Sums& sums, int end) {
  const auto finish = [&](auto pixels) DWELL_LAMBDA {
    for (; sums.finished + pixels <= end; sums.finished += pixels) {
      V::I tile[pixels][kVectors];
      for_tile<pixels, kVectors>([&](auto pixel, auto vector) DWELL_LAMBDA {
        tile[pixel][vector] = sums.rows[sums.finished + pixel][vector];
      });
      Arithmetic::finish(tile, block, sums.first_pixel + sums.finished, sums.channel);
    }
  };
  finish(Index<kFinishedPixels>{});
  finish(Index<1>{});
}

template <class Arithmetic>
DWELL_INLINE void finish_some(const MatrixBlock& block, Sums& sums, int count) {
  if (sums.finished == sums.pixels) return;
  const auto end = static_cast<int>(at_most(sums.finished + count, sums.pixels));
  unroll<kPanel>([&](auto index) DWELL_LAMBDA {
    if (sums.vectors == index + 1) finish_rows<Arithmetic, index + 1>(block, sums, end);
  });
}

/// One tile's worth of pixels, each with all its inputs in a row.
struct InputRows {
  const std::byte* data;
  int64_t pitch;
};

template <class Arithmetic>
class TileProduct {
 public:
  explicit TileProduct(const MatrixBlock& block)
      : block_(block),
        depth_((block.strip_pitch - Arithmetic::kHeaderBytes) / kTileBytes),
        room_(tile_rows(depth_ * kSide)),
        finished_per_step_(kFinishedPixels *
                           static_cast<int>((kSide / kFinishedPixels + depth_ - 1) / depth_)) {}

  void run() {
    const int64_t pairs = (block_.pixel_count + (2 * kSide) - 1) / (2 * kSide);
    // Where all the weights stay in L2, one pair of tiles at a time can stay in L1.
    constexpr int64_t kCachedWeights = 768 << 10;
    const bool is_cached = block_.strip_pitch * (block_.finish.channels / kSide) <= kCachedWeights;
    const int64_t parts = is_cached ? pairs : (block_.pixel_count + room_.count - 1) / room_.count;
    for (int64_t part = 0; part < parts; ++part) {
      multiply_pixels(pairs * part / parts * 2 * kSide,
                      at_most(pairs * (part + 1) / parts * 2 * kSide, block_.pixel_count),
                      part == 0 || !is_cached);
    }
    finish_some<Arithmetic>(block_, *last_, 2 * kSide);
  }

 private:
  static constexpr int kMostTiles = 256 / kSide;

  void multiply_pixels(int64_t begin, int64_t end, bool is_cold) {
    InputRows inputs[kMostTiles];
    for (int64_t first = begin; first < end; first += kSide) {
      inputs[(first - begin) / kSide] = line_up(first, at_most(end - first, kSide),
                                                block_.rows + ((first - begin) * room_.pitch));
    }
    const int64_t pairs = (end - begin + (2 * kSide) - 1) / (2 * kSide);
    lines_ahead_ = is_cold && depth_ > kShallow ? ((2 * kSide) + pairs - 1) / pairs : 0;
    for (int channel = 0; channel < block_.finish.channels; channel += kPanel * kSide) {
      const std::byte* strips = block_.weights + (channel / kSide * block_.strip_pitch);
      const int64_t vectors = (block_.finish.channels - channel + kSide - 1) / kSide;
      ahead_ = strips + (kPanel * block_.strip_pitch);
      for (int64_t first = begin; first < end; first += 2 * kSide) {
        next_->first_pixel = first;
        next_->channel = channel;
        next_->vectors = static_cast<int>(at_most(vectors, kPanel));
        next_->pixels = static_cast<int>(at_most(end - first, 2 * kSide));
        next_->finished = 0;
        multiply_panel(inputs + ((first - begin) / kSide), strips);
        finish_some<Arithmetic>(block_, *last_, 2 * kSide);
        Sums* const done = last_;
        last_ = next_;
        next_ = done;
      }
    }
  }

  /// Rows past `count` hold whatever was there, and their sums are dropped.
  InputRows line_up(int64_t first, int64_t count, std::byte* rows) const {
    const int32_t* places = block_.pixels + first;
    const Segment* const segments = block_.segments;
    const std::byte* start = segments->data + (places[0] * segments->pixel_pitch);
    const bool is_aligned =
        (reinterpret_cast<intptr_t>(start) | segments->pixel_pitch) % V::kBytes == 0;
    if (segments->steps == depth_ * kSide && is_aligned && count == kSide &&
        places[kSide - 1] - places[0] == kSide - 1) {
      return {start, segments->pixel_pitch};
    }
    const int64_t pitch = room_.pitch;
    std::byte* column = rows;
    const auto each_row = [&](auto value_for) DWELL_LAMBDA {
      for (int64_t row = 0; row < count; ++row)
        V::store_bytes(column + (row * pitch), value_for(row));
    };
    for (const Segment* each = segments; each != segments + block_.segment_count; ++each) {
      const Segment segment = *each;
      const std::byte* from = segment.data;
      int left = segment.steps * 4;
      for (; left >= V::kBytes; left -= V::kBytes, from += V::kBytes, column += V::kBytes) {
        each_row([&](int64_t row) DWELL_LAMBDA {
          return V::load_bytes(from + (places[row] * segment.pixel_pitch));
        });
      }
      if (left == 0) continue;
      for (int64_t row = 0; row < count; ++row) {
        V::store_bytes(column + (row * pitch),
                       V::load_bytes(from + (places[row] * segment.pixel_pitch), left), left);
      }
      column += left;
    }
    // A stray float could be infinite, and so spoil the sum even under a weight of 0.
    const auto gap = static_cast<int>((depth_ * V::kBytes) - (column - rows));
    for (int64_t row = 0; row < count && gap > 0; ++row)
      V::store_bytes(column + (row * pitch), V::I{}, gap);
    return {rows, pitch};
  }

  DWELL_INLINE void multiply_panel(const InputRows* inputs, const std::byte* strips) {
    for (int vector = 0; vector < next_->vectors; vector += 2) {
      const std::byte* pair = strips + (vector * block_.strip_pitch);
      const bool is_wide = vector + 1 < next_->vectors;
      if (next_->pixels > kSide) {
        is_wide ? multiply<2, 2>(inputs, pair, vector) : multiply<2, 1>(inputs, pair, vector);
      } else {
        is_wide ? multiply<1, 2>(inputs, pair, vector) : multiply<1, 1>(inputs, pair, vector);
      }
    }
  }

  template <int kHigh, int kWide>
  void multiply(const InputRows* inputs, const std::byte* strips, int first_vector) {
    const int64_t strip_pitch = block_.strip_pitch;
    // Every row starts as the bias.
    for_tile<kHigh, kWide>([&](auto y, auto x) DWELL_LAMBDA {
      tiles_.template load<(2 * y) + x>(strips + (x * strip_pitch), 0);
    });
    for (int64_t step = 0; step < depth_; ++step) {
      const std::byte* weights = strips + Arithmetic::kHeaderBytes + (step * kTileBytes);
      for_tile<kHigh, kWide>([&](auto y, auto x) DWELL_LAMBDA {
        if constexpr (x == 0) {
          tiles_.template load<kFirstInput + y>(inputs[y].data + (step * V::kBytes),
                                                inputs[y].pitch);
        }
        if constexpr (y == 0)
          tiles_.template load<kFirstWeights + x>(weights + (x * strip_pitch), V::kBytes);
        Arithmetic::template add_product<(2 * y) + x, kFirstInput + y, kFirstWeights + x>(tiles_);
      });
      for (int64_t line = 0; line < lines_ahead_; ++line, ahead_ += V::kBytes) {
        __builtin_prefetch(ahead_, 0, 2);
      }
      finish_some<Arithmetic>(block_, *last_, finished_per_step_);
    }
    for_tile<kHigh, kWide>([&](auto y, auto x) DWELL_LAMBDA {
      tiles_.template store<(2 * y) + x>(&next_->rows[y * kSide][first_vector + x],
                                         sizeof next_->rows[0]);
    });
  }

  /// Layers of so few steps have few weights, which are not worth fetching ahead.
  static constexpr int64_t kShallow = 3;

  Sums sums_[2];
  Tiles tiles_;
  const MatrixBlock& block_;
  /// The tiles in a pixel's inputs.
  int64_t depth_;
  TileRows room_;
  int finished_per_step_;
  Sums* last_ = &sums_[0];
  Sums* next_ = &sums_[1];
  /// The next panel's weights, of which each step fetches some lines.
  const std::byte* ahead_ = nullptr;
  int64_t lines_ahead_ = 0;
};

template <class Arithmetic>
void multiply_on_tiles(const MatrixBlock& block) {
  TileProduct<Arithmetic>(block).run();
}

template <class Arithmetic, int kDepth>
int64_t spin_tiles(int64_t rounds) {
  Tiles tiles;
  for (int64_t round = 0; round < rounds; round += 4) {
    unroll<4>([&](auto sum) DWELL_LAMBDA {
      Arithmetic::template add_product<sum, kFirstInput, kFirstWeights>(tiles);
    });
  }
  return rounds * kSide * kSide * kSide * kDepth;
}

}  // namespace

template <>
MatrixRoutines int8_tile_routines<kTarget>() {
  return {multiply_on_tiles<TileBytes>, stage_copy<1>, sum_pixels};
}

template <>
MatrixRoutines bf16_tile_routines<kTarget>() {
  return {.multiply = multiply_on_tiles<TileBfloat16>,
          .stage = stage_bfloat16,
          .stage_rounded = stage_copy<2>};
}

template <>
PeakLoop int8_peak_loop<kTarget>() {
  return spin_tiles<TileBytes, 4>;
}

template <>
PeakLoop bf16_peak_loop<kTarget>() {
  return spin_tiles<TileBfloat16, 2>;
}

}  // namespace dwell::cpu
