// The tightest packing of lifetimes is NP-hard to find, so a few greedy orders are tried, and the
// best is kept. That takes time for each pair that is live together. Where there are too many, one
// sweep through the steps allocates and frees as a heap does.
#pragma once

#include <cstdint>
#include <vector>

namespace dwell {

/// Memory that is live from step `first` to step `last`. It holds one buffer, or several that
/// overwrite one another in turn.
struct Span {
  int64_t first = 0;
  int64_t last = 0;
  int64_t bytes = 0;
  int64_t offset = 0;
  std::vector<int> buffers;
};

/// Sets offsets at which spans that are live together do not overlap, and returns the bytes that
/// all take. The search ends if it reaches `least`, which no packing can beat.
int64_t pack_spans(std::vector<Span>& spans, int64_t least);

}  // namespace dwell
