#include "cpu/kernels/sampling.h"
#include "cpu/simd/runs.h"

namespace dwell::cpu {
namespace {

template <class T, int kVectors, bool kReproducible = false, class Lanes>
DWELL_INLINE void blend_channels(const Bin& bin, int64_t first, Lanes lanes) {
  V::F totals[kVectors] = {};
  for (const SampleTap* row = bin.rows; row != bin.rows_end; ++row) {
    V::F sums[kVectors] = {};
    for (const SampleTap* column = bin.columns; column != bin.columns_end; ++column) {
      const T* from = static_cast<const T*>(bin.image) + (row->index * bin.row_pitch) +
                      (column->index * bin.pixel_pitch) + first;
      const V::F weight = V::splat(static_cast<float>(column->weight));
      unroll<kVectors>([&](int i) DWELL_LAMBDA {
        sums[i] =
            V::fma<kReproducible>(load_floats(from + (i * V::kLanes), lanes), weight, sums[i]);
      });
    }
    const V::F weight = V::splat(static_cast<float>(row->weight));
    unroll<kVectors>(
        [&](int i) DWELL_LAMBDA { totals[i] = V::fma<kReproducible>(sums[i], weight, totals[i]); });
  }
  unroll<kVectors>([&](int i) DWELL_LAMBDA {
    store_floats(bin.output + first + (i * V::kLanes), totals[i], lanes);
  });
}

template <class T>
void blend_bin(const Bin& given) {
  constexpr int kTogether = 4;
  const Bin bin = given;
  if (!V::kHasFma && bin.reproducible) {
    return along_run(bin.channels, [&](int64_t at, auto lanes) DWELL_LAMBDA {
      blend_channels<T, 1, true>(bin, at, lanes);
    });
  }
  int64_t first = 0;
  for (; first + (kTogether * V::kLanes) <= bin.channels; first += kTogether * V::kLanes) {
    blend_channels<T, kTogether>(bin, first, Whole{});
  }
  along_run(bin.channels - first, [&](int64_t at, auto lanes) DWELL_LAMBDA {
    blend_channels<T, 1>(bin, first + at, lanes);
  });
}

}  // namespace

template <>
BinRoutines bin_routines<kTarget>() {
  return {blend_bin<float>, blend_bin<uint8_t>};
}

}  // namespace dwell::cpu
