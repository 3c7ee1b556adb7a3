#include "cpu/kernels/loops.h"

#include <algorithm>

#include "graph/shape.h"

namespace dwell::cpu {

std::vector<AxisLoop> merged(const std::vector<AxisLoop>& loops) {
  std::vector<AxisLoop> result;
  for (const AxisLoop& loop : loops) {
    if (loop.size == 1) continue;
    const auto continues = [&](int64_t outer, int64_t inner) { return outer == inner * loop.size; };
    if (!result.empty() && std::ranges::equal(result.back().pitches, loop.pitches, continues)) {
      result.back() = {result.back().size * loop.size, loop.pitches};
    } else {
      result.push_back(loop);
    }
  }
  return result;
}

AxisLoop take_innermost(std::vector<AxisLoop>& loops, size_t tensors) {
  if (loops.empty()) return {1, Shape(tensors)};
  AxisLoop innermost = std::move(loops.back());
  loops.pop_back();
  return innermost;
}

int64_t iterations(std::span<const AxisLoop> loops) {
  int64_t count = 1;
  for (const AxisLoop& loop : loops) count *= loop.size;
  return count;
}

int64_t offset_at(std::span<const AxisLoop> loops, int64_t iteration, size_t tensor) {
  int64_t offset = 0;
  for (auto loop = loops.rbegin(); iteration != 0; ++loop) {
    offset += iteration % loop->size * loop->pitches[tensor];
    iteration /= loop->size;
  }
  return offset;
}

Interval piece_of(int64_t size, int64_t part, int64_t parts, int64_t step) {
  const int64_t steps = ceil_div(size, step);
  return {std::min(size, steps * part / parts * step),
          std::min(size, steps * (part + 1) / parts * step)};
}

}  // namespace dwell::cpu
