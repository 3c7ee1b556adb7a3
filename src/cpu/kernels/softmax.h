#pragma once

#include "cpu/kernels/fibers.h"

namespace dwell::cpu {

struct FloatSoftmax {
  bool logarithm = false;
  bool reproducible = false;
};

/// What the 8-bit form of a Softmax needs.
struct ByteSoftmax {
  const int32_t* weights;
  float output_scale;
  int32_t zero_point;
};

/// These follow `FiberWork`. The output may be the input.
struct SoftmaxRoutines {
  void (*across)(const Bundle& bundle, FloatSoftmax softmax);
  void (*along)(const Bundle& bundle, FloatSoftmax softmax);
  void (*bytes_across)(const Bundle& bundle, const ByteSoftmax& softmax);
  void (*bytes_along)(const Bundle& bundle, const ByteSoftmax& softmax);
};

template <Target>
SoftmaxRoutines softmax_routines();

void add_softmax_kernels(KernelList& kernels, const TargetSet& targets);

}  // namespace dwell::cpu
