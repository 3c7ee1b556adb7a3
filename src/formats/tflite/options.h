#pragma once

#include "formats/tflite/operation.h"

namespace dwell::tflite {

/// Judges the options that no translator reads. It refuses any that Dwell's schema lacks, as they
/// may change what the operator computes, and those that contradict the operator's tensors.
void check_options(const File& file, const schema::Operator& entry, const Operation& op);

}  // namespace dwell::tflite
