#pragma once

#include <functional>
#include <utility>

#include "dwell/tensor.h"

namespace dwell {

/// The elements of a large constant. Once a device has packed them without loss, they are freed,
/// and unpacked again for whoever still asks. Only for the thread that plans.
class ReleasableWeights {
 public:
  explicit ReleasableWeights(Tensor elements)
      : get_([held = std::move(elements)] { return held; }) {}

  Tensor elements() const { return get_(); }
  void release(std::function<Tensor()> unpack) { get_ = std::move(unpack); }

 private:
  std::function<Tensor()> get_;
};

}  // namespace dwell
