// A fiber is the elements along the axis that an operator reduces or normalizes. Routines take
// fibers side by side, one to a lane, so a fiber of any length fills the vectors. Where they do not
// lie that way, the task here transposes a bundle at a time through scratch.
#pragma once

#include <functional>
#include <memory>

#include "cpu/kernels/copy.h"

namespace dwell::cpu {

/// Element i of fiber f is `i * step + f * pitch` bytes in.
struct Fibers {
  std::byte* data = nullptr;
  int64_t step = 0;
  int64_t pitch = 0;
};

struct Bundle {
  Fibers input;
  /// A reduction has one element to a fiber.
  Fibers output;
  int64_t count = 0;
  int64_t length = 0;
};

/// From this length on, a routine that goes along one fiber is the faster. A reproducible node's
/// shorter fibers never take that way, and its longer ones must be summed in one order either way.
inline constexpr int64_t kLongFiber = 48;

using BundleRoutine = std::function<void(const Bundle&)>;

struct FiberWork {
  /// The input's axes that make up a fiber. Several must be evenly spaced as one.
  Interval axes;
  /// Gets adjacent fibers: both pitches are an element.
  BundleRoutine across;
  /// If there is one, it gets long contiguous fibers: the input's step is an element, and so is
  /// that of an output of the same shape.
  BundleRoutine along;
  double cycles = 0;
};

/// For a call whose output has the input's shape, or that shape reduced, dense and planar.
std::unique_ptr<Task> make_fiber_task(FiberWork work, const Call& call, const CopyRoutines& copy,
                                      int threads);

/// How a kernel on fibers along one axis reads its input.
Access fiber_access(const Value& input, int axis);

}  // namespace dwell::cpu
