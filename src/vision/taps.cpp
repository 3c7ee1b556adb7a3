#include "vision/taps.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace dwell::vision {
namespace {

/// Fills `heights` for the pixels under a triangle, and returns the first of them.
int64_t sample_triangle(double centre, double radius, int64_t size, std::vector<double>& heights) {
  const auto edge = [&](double at) {
    return std::clamp((static_cast<int64_t>(2 * at) + 1) / 2, int64_t{0}, size);
  };
  const int64_t first = edge(centre - radius);
  const double slope = 1 / radius;
  heights.resize(edge(centre + radius) - first);
  for (int64_t source = first; double& height : heights) {
    height = std::max(1 - std::abs((static_cast<double>(source++) - centre + 0.5) * slope), 0.0);
  }
  // Shrinking by 3, as from 1080p to 640, then reads one pixel in nine.
  while (heights.back() == 0) heights.pop_back();
  if (heights.front() > 0) return first;
  heights.erase(heights.begin());
  return first + 1;
}

}  // namespace

bool filters_down_first(FrameFilter filter, const Scaling& down, const Scaling& across) {
  return filter == FrameFilter::pillow &&
         down.from - down.to > std::max<int64_t>(2 * (across.from - across.to), 0);
}

AxisFilter::AxisFilter(FrameFilter filter, const Scaling& scaling, int64_t block_size) {
  const double scale = static_cast<double>(scaling.from) / static_cast<double>(scaling.to);
  const double radius = filter == FrameFilter::pillow ? std::max(scale, 1.0) : 1;
  std::vector<double> heights;
  taps.reserve(scaling.count);
  int64_t fetched_end = 0;
  for (int64_t position = scaling.first; position < scaling.first + scaling.count; ++position) {
    const double centre = (static_cast<double>(position) + 0.5) * scale;
    const int64_t first = scaling.origin + sample_triangle(centre, radius, scaling.from, heights);
    const int64_t count = std::ssize(heights);
    for (fetched_end = std::max(fetched_end, first); fetched_end < first + count;
         fetched_end += block_size) {
      block_starts.push_back(fetched_end);
    }
    const int64_t skipped = fetched_end - std::ssize(block_starts) * block_size;
    taps.push_back({.first = first - skipped, .count = count, .weights = std::ssize(weights)});

    const double total = std::accumulate(heights.begin(), heights.end(), 0.0);
    for (const double height : heights) {
      const auto halves = static_cast<int32_t>(height / total * (2 << kWeightBits));
      weights.push_back((halves + 1) / 2);
    }
  }
}

}  // namespace dwell::vision
