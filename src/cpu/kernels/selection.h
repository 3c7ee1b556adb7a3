// The operators that keep the few best of many scores. Most of their time goes in passing over the
// others, which a vector does at once.
#pragma once

#include "cpu/kernel.h"
#include "ops/detect/detection_output.h"

namespace dwell::cpu {

struct SelectionRoutines {
  /// The first score that is not at most, or not at least, the bound. A NaN is neither.
  DetectionOutput::Scan skip_at_most;
  DetectionOutput::Scan skip_at_least;
};

template <Target>
SelectionRoutines selection_routines();

/// For TopK and DetectionOutput.
void add_selection_kernels(KernelList& kernels, const TargetSet& targets);

}  // namespace dwell::cpu
