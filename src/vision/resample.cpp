#include "vision/resample.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "base/alignment.h"
#include "graph/shape.h"
#include "vision/strips.h"

namespace dwell::vision {
namespace {

template <class Element>
void look_up(std::span<const int32_t> pixels, const Canvas& canvas, int64_t y) {
  const int64_t pitch = canvas.pixel_pitch;
  const auto* table = static_cast<const Element*>(canvas.table.data());
  const auto row_of = [&](int channel) {
    return reinterpret_cast<Element*>(canvas.origins[channel]) + y * canvas.row_pitch;
  };
  Element* const red = row_of(0);
  if (canvas.table.shape()[0] == 1) {
    for (int64_t x = 0; const int32_t pixel : pixels) red[pitch * x++] = table[pixel & 255];
    return;
  }
  Element* const green = row_of(1);
  Element* const blue = row_of(2);
  for (int64_t offset = 0; const int32_t pixel : pixels) {
    red[offset] = table[pixel & 255];
    green[offset] = table[256 + (pixel >> 8 & 255)];
    blue[offset] = table[512 + (pixel >> 16)];
    offset += pitch;
  }
}

void store_row(std::span<const int32_t> pixels, const Canvas& canvas, int64_t y) {
  switch (size_of(canvas.table.dtype())) {
    case 1: return look_up<uint8_t>(pixels, canvas, y);
    case 2: return look_up<uint16_t>(pixels, canvas, y);
    case 4: return look_up<uint32_t>(pixels, canvas, y);
    default: return look_up<uint64_t>(pixels, canvas, y);
  }
}

bool is_dense(const PixelAxis& axis) {
  return std::max(std::abs(axis.stride), std::abs(axis.chroma_stride)) <= kWidestPixel;
}

/// A strip reads too many rows at once for the processor to see any of them coming. If this were
/// not inlined, the compiler would drop it as having no effect.
[[gnu::always_inline]] inline void prefetch_row(const Pixels& pixels, int64_t row,
                                                int64_t first_column, int64_t last_column) {
  for (int c = 0; c < 3; ++c) {
    if (c > 0 && pixels.is_interleaved(c - 1)) continue;
    const int64_t stride = c == 0 ? pixels.across.stride : pixels.across.chroma_stride;
    const int shift = c == 0 ? 0 : pixels.across.chroma_shift;
    const uint8_t* const start = pixels.row(c, row);
    const auto [low, high] =
        std::minmax({(first_column >> shift) * stride, (last_column >> shift) * stride});
    for (int64_t byte = low; byte <= high; byte += kCacheLine)
      __builtin_prefetch(start + byte, 0, 2);
  }
}

/// As `RowFilter::planes` needs it, in vectors.
int64_t room_for_planes(const Pixels& pixels, const Scaling& across) {
  if (!pixels.is_yuv || !is_dense(pixels.across)) return 0;
  constexpr int64_t kSlack = 32;
  const int64_t samples = (across.from >> pixels.across.chroma_shift) + 2;
  const int64_t bytes = across.from * std::abs(pixels.across.stride) +
                        2 * samples * std::abs(pixels.across.chroma_stride) + 3 * kSlack;
  return ceil_div(bytes, sizeof(int32_t));
}

}  // namespace

void resample(Pixels pixels, FrameFilter filter, Scaling down, Scaling across, Canvas canvas) {
  if (filters_down_first(filter, down, across)) {
    std::swap(down, across);
    std::swap(pixels.down, pixels.across);
    std::swap(canvas.row_pitch, canvas.pixel_pitch);
  }
  StripRoutines routines{};
  cpu::TargetSet::detect().for_each_simd(
      [&]<cpu::Target kTarget> { routines = strip_routines<kTarget>(); });
  const int64_t lanes = routines.lanes;

  const int64_t block_size = pixels.is_yuv ? 1 : kColumnBlock;
  const AxisFilter columns(filter, across, block_size);
  Tensor strip(DType::i32, {std::ssize(columns.block_starts), block_size, lanes});
  Tensor planes(DType::i32, {room_for_planes(pixels, across), lanes});
  const RowFilter row_filter{
      .pixels = &pixels,
      .to_grey = canvas.table.shape()[0] == 1,
      .block_starts = columns.block_starts.data(),
      .blocks = std::ssize(columns.block_starts),
      .block_size = block_size,
      .taps = columns.taps.data(),
      .results = across.count,
      .weights = columns.weights.data(),
      .columns = strip.elements<int32_t>().data(),
      .planes = planes.size() > 0 ? planes.elements<int32_t>().data() : nullptr};

  const AxisFilter rows(filter, down, 1);
  const int64_t most_taps = std::ranges::max(rows.taps, {}, &Taps::count).count;
  const auto ring_rows = static_cast<int64_t>(std::bit_ceil<uint64_t>(most_taps + lanes));
  std::vector<int32_t> blended(round_up(across.count, lanes));
  std::vector<int32_t> ring_pixels(ring_rows * blended.size());
  const RowRing ring{ring_pixels.data(), ring_rows - 1, std::ssize(blended)};

  std::vector<int64_t> sources(lanes);
  const int64_t last = std::ssize(rows.block_starts) - 1;
  for (int64_t y = 0, filtered = 0, prefetched = 0; y < down.count; ++y) {
    const Taps& taps = rows.taps[y];
    const int64_t soon =
        is_dense(pixels.across) ? std::min(taps.first + taps.count + lanes, last + 1) : 0;
    for (; prefetched < soon; ++prefetched) {
      prefetch_row(pixels, rows.block_starts[prefetched], columns.block_starts.front(),
                   columns.block_starts.back());
    }
    for (; filtered < taps.first + taps.count; filtered += lanes) {
      for (int64_t index = filtered; int64_t & source : sources) {
        source = rows.block_starts[std::min(index++, last)];
      }
      routines.filter_rows(row_filter, sources.data(), ring, filtered);
    }
    routines.blend_rows(ring, taps, rows.weights.data(), blended.data());
    if (canvas.table.dtype() != DType::f32 || canvas.pixel_pitch != 1) {
      store_row(std::span(blended).first(across.count), canvas, y);
      continue;
    }
    for (int c = 0; c < canvas.table.shape()[0]; ++c) {
      routines.normalise(blended.data(), across.count, c, canvas.means[c], canvas.deviations[c],
                         reinterpret_cast<float*>(canvas.origins[c]) + y * canvas.row_pitch);
    }
  }
}

void paint(const Canvas& canvas, int32_t colour, int64_t height, int64_t width) {
  store_row(std::vector<int32_t>(width, colour), canvas, 0);
  const auto element = static_cast<int64_t>(size_of(canvas.table.dtype()));
  const auto repeat = [&](std::byte* first_row) {
    for (int64_t y = 1; y < height; ++y) {
      std::memcpy(first_row + y * canvas.row_pitch * element, first_row,
                  width * canvas.pixel_pitch * element);
    }
  };
  const std::span origins = std::span(canvas.origins).first(canvas.table.shape()[0]);
  if (canvas.pixel_pitch > 1) return repeat(std::ranges::min(origins));
  std::ranges::for_each(origins, repeat);
}

}  // namespace dwell::vision
