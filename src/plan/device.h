#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "plan/kernel.h"
#include "plan/plan.h"

namespace dwell {

/// A plan, ready to run from any number of threads at once. The plan must outlive it.
class Executable {
 public:
  virtual ~Executable() = default;
  /// Fills `outputs`. If an input is on CUDA, they come without memory, and are replaced. If
  /// `seconds` is not empty, it receives each step's time.
  virtual void run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                   std::span<double> seconds) const = 0;
  /// The packed weights that a step reads.
  virtual int64_t weight_bytes(size_t step) const = 0;
};

/// A back end, opened for one model. It keeps that model's packed weights for all its plans.
class Device {
 public:
  virtual ~Device() = default;
  virtual std::string isa() const = 0;
  virtual int threads() const = 0;
  /// Which CUDA device's memory it takes inputs from, or -1 for none.
  virtual int cuda_index() const { return -1; }
  /// The reference kernel, which takes any node, is last.
  virtual std::span<const Kernel* const> kernels() const = 0;
  /// The largest arena that stays in cache, if a batch should be run in parts that fit it.
  virtual std::optional<int64_t> cached_arena_bytes() const { return std::nullopt; }
  /// May change how the arena's buffers store their elements. Each step has one call so far.
  virtual void adapt(Plan& /*plan*/) const {}
  /// Merges neighbouring steps, and moves the buffers that they hide to `Home::fused`. The arena
  /// is laid out afterwards.
  virtual void fuse(Plan& plan) const = 0;
  /// Why `fuse` left a step apart from the next, which reads its result.
  virtual std::string why_apart(const Plan& /*plan*/, size_t /*step*/) const {
    return "the device has no joint kernel for the two steps, or estimates it to be slower";
  }
  virtual std::unique_ptr<Executable> compile(const Plan& plan) = 0;
};

}  // namespace dwell
