#include "vision/decoders/maxima.h"

#include "cpu/simd/lanes.h"

namespace dwell::vision {
inline namespace DWELL_TARGET {
namespace {

using cpu::V;

/// Enough streams to keep the memory busy, and few enough for the prefetcher.
constexpr int kLinesAtOnce = 8;

DWELL_INLINE V::F higher(V::F a, V::F b) {
  return b != b ? b : V::at_least(a, b);  // NOLINT(misc-redundant-expression): finds NaN.
}

void across_lines(const float* values, int64_t pitch, int64_t lines, int64_t length,
                  float* result) {
  for (int64_t first = 0; first < lines; first += kLinesAtOnce) {
    const float* const so_far = first == 0 ? values : result;
    const float* sources[kLinesAtOnce];
    for (int64_t line = first; const float*& source : sources) {
      source = values + (line < lines ? line++ : first) * pitch;
    }
    cpu::along_run(length, [&](int64_t x, auto lanes) DWELL_LAMBDA {
      V::F best = cpu::load_floats(so_far + x, lanes);
      cpu::unroll<kLinesAtOnce>([&](int line) DWELL_LAMBDA {
        best = higher(best, cpu::load_floats(sources[line] + x, lanes));
      });
      cpu::store_floats(result + x, best, lanes);
    });
  }
}

void along_lines(const float* values, int64_t pitch, int64_t lines, int64_t length, float* result) {
  for (int64_t line = 0; line < lines; ++line, values += pitch) {
    V::F best = V::splat(values[0]);
    cpu::along_run(length, [&](int64_t x, auto lanes) DWELL_LAMBDA {
      best = higher(best, cpu::only_first(cpu::load_floats(values + x, lanes), values[0], lanes));
    });
    cpu::fold_lanes(best, [](V::F a, V::F b) DWELL_LAMBDA { return higher(a, b); });
    result[line] = best[0];
  }
}

}  // namespace
}  // namespace DWELL_TARGET

template <>
MaximaRoutines maxima_routines<cpu::kTarget>() {
  return {across_lines, along_lines};
}

}  // namespace dwell::vision
