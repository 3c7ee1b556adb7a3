// A detector scores thousands of anchors for each class, and nearly all are background. Finding
// each anchor's highest score is the one part of decoding that reads them all.
#pragma once

#include <cstdint>

#include "cpu/target.h"

namespace dwell::vision {

/// Both take at least one line of at least one value, `pitch` apart. A NaN is the highest of all.
struct MaximaRoutines {
  /// Gives `length` results.
  void (*across_lines)(const float* values, int64_t pitch, int64_t lines, int64_t length,
                       float* result);
  /// Gives a result for each line.
  void (*along_lines)(const float* values, int64_t pitch, int64_t lines, int64_t length,
                      float* result);
};

template <cpu::Target>
MaximaRoutines maxima_routines();

}  // namespace dwell::vision
