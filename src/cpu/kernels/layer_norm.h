#pragma once

#include "cpu/kernel.h"
#include "cpu/kernels/elementwise.h"

namespace dwell::cpu {

/// Pitches are in bytes. The output may be the input.
struct NormRows {
  const std::byte* input = nullptr;
  int64_t input_pitch = 0;
  std::byte* output = nullptr;
  int64_t output_pitch = 0;
  int64_t count = 0;
  int64_t length = 0;
  /// Either may be null.
  const float* scale = nullptr;
  const float* shift = nullptr;
  float epsilon = 0;
  bool centres = true;
  bool reproducible = false;
  Encoding from;
  Encoding to;
};

using NormRoutine = void (*)(const NormRows& rows);

template <Target>
NormRoutine norm_routine();

void add_layer_norm_kernels(KernelList& kernels, const TargetSet& targets);

}  // namespace dwell::cpu
