// winograd.h's F(4x4, 3x3) in integers, which gives the plain sum exactly.
//
// The points are 0, +-1, +-2 and infinity. Transformed inputs and filters fit in 16 bits, and the
// filters are scaled to whole numbers, so each result is 576 times its sum. Sums of products wrap
// at 32 bits; of 576 = 9 * 2^6 the 9 has an inverse there, which leaves 26 bits for the sum.
#pragma once

#include "cpu/conv/matrix.h"
#include "cpu/conv/winograd.h"

namespace dwell::cpu::winograd {

/// One tile's transformed pixels. The pitch is in bytes.
struct IntegerProducts {
  std::byte* data = nullptr;
  int64_t pitch = 0;
};

/// For the channels of a `Finish`, in whole vectors.
struct Requantization {
  const int32_t* biases = nullptr;
  const float* scales = nullptr;
};

struct IntegerRoutines {
  /// Writes 16-bit values, in whole vectors.
  void (*transform_input)(const InputTile&, int32_t zero_point, IntegerProducts) = nullptr;
  /// A step is two 16-bit values, and a strip has no header. It stores whole vectors of sums.
  void (*multiply)(const MatrixBlock&) = nullptr;
  void (*transform_output)(IntegerProducts, Requantization, const OutputTile&) = nullptr;
};

/// Null on a target that cannot multiply pairs of 16-bit values.
template <Target>
IntegerRoutines integer_routines();

}  // namespace dwell::cpu::winograd
