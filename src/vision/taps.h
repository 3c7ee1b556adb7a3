// A bilinear filter along one axis, as weights in Pillow's fixed point.
#pragma once

#include <cstdint>
#include <vector>

namespace dwell::vision {

inline constexpr int kWeightBits = 22;

enum class FrameFilter : uint8_t {
  pillow,  ///< a triangle that widens as the image shrinks
  opencv,  ///< the two nearest pixels
};

/// The `from` pixels of an axis that start at `origin` are resized to `to`, of which `count` are
/// wanted, starting at `first`.
struct Scaling {
  int64_t origin = 0;
  int64_t from = 1;
  int64_t to = 1;
  int64_t first = 0;
  int64_t count = 1;
};

/// The order of the axes changes the rounding. For its filter, this is Pillow 13's choice.
bool filters_down_first(FrameFilter filter, const Scaling& down, const Scaling& across);

/// The neighbouring lines that make one line of the result.
struct Taps {
  int64_t first = 0;
  int64_t count = 0;
  /// Where their weights start.
  int64_t weights = 0;
};

/// Lines of the source are fetched a block at a time, and only if something reads them. Taps count
/// the fetched lines.
struct AxisFilter {
  AxisFilter(FrameFilter filter, const Scaling& scaling, int64_t block_size);

  std::vector<int64_t> block_starts;
  std::vector<Taps> taps;
  std::vector<int32_t> weights;
};

}  // namespace dwell::vision
