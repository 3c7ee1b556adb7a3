#pragma once

#include <functional>
#include <vector>

#include "quantize/workers.h"

namespace dwell::quantizer {

struct SampleSplit {
  int64_t calibrated = 0;
  /// A quarter of them, but no more than 16, from all over the sequence.
  std::vector<Feed> set_aside;
};

/// Reads the samples once, cuts batches into images, drops repeats, and gives `calibrate` those
/// that it does not set aside. Throws `InputError` if one is bad, or if there are too few.
SampleSplit read_samples(const SampleReader& next, const Model& model, const Workers& workers,
                         const std::function<void(const Feed&)>& calibrate);

}  // namespace dwell::quantizer
