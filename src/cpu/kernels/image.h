// What the kernels on packed images have in common.
#pragma once

#include <algorithm>
#include <vector>

#include "cpu/rows.h"
#include "cpu/target.h"
#include "graph/graph.h"

namespace dwell::cpu {

/// Areas that start at multiples of this split no vector of floats.
inline constexpr int64_t kChannelStep = 16;

/// The sizes of a tensor of rank 4 or less, whose missing leading axes count as 1.
struct ImageSize {
  int64_t images;
  int64_t channels;
  int64_t rows;
  int64_t columns;

  explicit ImageSize(std::span<const int64_t> shape)
      : images(from_end(shape, 4)),
        channels(from_end(shape, 3)),
        rows(from_end(shape, 2)),
        columns(from_end(shape, 1)) {}

  int64_t pixels() const { return images * rows * columns; }

 private:
  static int64_t from_end(std::span<const int64_t> shape, size_t place) {
    return place <= shape.size() ? shape[shape.size() - place] : 1;
  }
};

inline std::vector<Layout> packed_layouts() {
  return {Layout::channels_last, Layout::blocked16, Layout::blocked8};
}

/// How many channels the layout has room for side by side.
inline int64_t adjacent_channels(Layout layout, int64_t channels) {
  if (layout == Layout::channels_last) return std::max<int64_t>(channels, 1);
  if (layout == Layout::planar) return 1;
  return layout == Layout::blocked8 ? 8 : 16;
}

/// The cycles of one instruction on every pixel of an image, with `per_lane` channels to a lane.
inline double sweep_cycles(const ImageSize& size, Layout layout, Target target,
                           int64_t per_lane = 1) {
  const TargetFacts& facts = facts_of(target);
  const int64_t group = adjacent_channels(layout, size.channels);
  const int64_t vectors = ceil_div(size.channels, group) * ceil_div(group, facts.lanes * per_lane);
  return facts.cycles * static_cast<double>(size.pixels() * vectors);
}

/// Scratch for this many floats and a vector more, in whole cache lines.
inline int64_t line_bytes(int64_t floats) {
  return (round_up(floats, 16) + 16) * int64_t{sizeof(float)};
}

inline bool has_one_scale(const Value& value) {
  return value.quantization && value.quantization->scales.size() == 1;
}

/// Calls `body` with each range of `channels` that lies side by side in both images.
template <class Body>
void for_each_adjacent(const Rows& a, const Rows& b, Interval channels, Body body) {
  while (channels.size() > 0) {
    const int64_t end = std::min(a.adjacent_end(channels), b.adjacent_end(channels));
    body(Interval{channels.begin, end});
    channels.begin = end;
  }
}

}  // namespace dwell::cpu
