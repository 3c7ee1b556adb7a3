// The loops that resize a frame. A pixel is one 32-bit lane, with red in its lowest byte. Filtering
// along a row would sum across lanes, so a strip of rows is turned on its side first: each lane
// then holds one row, and both axes are a weighted sum of whole vectors.
#pragma once

#include <cstdint>

#include "cpu/target.h"
#include "vision/pixels.h"
#include "vision/taps.h"

namespace dwell::vision {

/// The RGB columns that are turned on their side at a time.
inline constexpr int kColumnBlock = 4;

/// How each row of a frame is filtered.
struct RowFilter {
  const Pixels* pixels = nullptr;
  /// Whether to replace each pixel by its brightness first.
  bool to_grey = false;
  const int64_t* block_starts = nullptr;
  int64_t blocks = 0;
  /// `kColumnBlock`, or 1 for YUV.
  int64_t block_size = 1;
  const Taps* taps = nullptr;
  int64_t results = 0;
  const int32_t* weights = nullptr;
  /// Has room for a vector per fetched column.
  int32_t* columns = nullptr;
  /// For YUV whose samples lie close: room for a lane's share of each plane, and 32 bytes more.
  int32_t* planes = nullptr;
};

/// Filtered rows. Row `index` is at `pixels + (index & mask) * pitch`, and fills whole vectors.
struct RowRing {
  int32_t* pixels = nullptr;
  int64_t mask = 0;
  int64_t pitch = 0;
};

struct StripRoutines {
  int lanes;
  /// Filters the `lanes` rows of these numbers into the ring, from its row `first` on, which is a
  /// multiple of `lanes`.
  void (*filter_rows)(RowFilter, const int64_t* rows, RowRing, int64_t first);
  void (*blend_rows)(RowRing, Taps, const int32_t* weights, int32_t* result);
  /// Reads whole vectors of one channel, and writes `count` floats.
  void (*normalise)(const int32_t* pixels, int64_t count, int channel, float mean, float deviation,
                    float* result);
};

template <cpu::Target>
StripRoutines strip_routines();

}  // namespace dwell::vision
