// The operators whose output pixels each blend a few input pixels, at places of their own.
#pragma once

#include "cpu/kernel.h"
#include "ops/nn/sampling.h"

namespace dwell::cpu {

/// One output pixel: a weighted sum over some rows and columns of a channels-last image.
struct Bin {
  const void* image;
  /// In elements.
  int64_t row_pitch;
  int64_t pixel_pitch;
  const SampleTap* rows;
  const SampleTap* rows_end;
  const SampleTap* columns;
  const SampleTap* columns_end;
  float* output;
  int64_t channels;
  bool reproducible;
};

using BinRoutine = void (*)(const Bin& bin);

/// By the type of the image.
struct BinRoutines {
  BinRoutine f32;
  BinRoutine u8;
};

template <Target>
BinRoutines bin_routines();

void add_roi_align_kernels(KernelList& kernels, const TargetSet& targets);
/// For GridSample and Resample.
void add_sampling_kernels(KernelList& kernels, const TargetSet& targets);

}  // namespace dwell::cpu
