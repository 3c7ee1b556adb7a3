// Preprocessing on a GPU. A 1080p frame is 3 MB as NV12, and the float input made of it often more,
// so it is the frame's bytes that are copied. The kernel, gpu/cl/frames.cl, takes the CPU's weights
// and table, and gives the same bits.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "gpu/session.h"
#include "runtime/output_pool.h"
#include "vision/preprocessor.h"

namespace dwell::vision {

class GpuPreprocessor {
 public:
  /// Both must outlive it.
  GpuPreprocessor(gpu::Driver& driver, const Preprocessor& preprocessor);

  gpu::Driver& driver() const { return session_.driver(); }

  /// One thread's use of the device, on a queue of its own.
  class Turn {
   public:
    /// Waits while all queues are taken, unless the options stop it.
    Turn(GpuPreprocessor& owner, const RunOptions& options);

    /// Makes an image for each framing, all of one shape. They last as long as the turn.
    gpu::Address preprocess(const Pixels& pixels, std::span<const Framing> framings);
    Tensor fetch(gpu::Address source, DType dtype, const Shape& shape);

   private:
    gpu::Address borrow(int64_t bytes);

    GpuPreprocessor& owner_;
    gpu::Slots::Lease slot_;
    std::vector<BlockPool::Lease> memory_;
  };

 private:
  const Preprocessor& preprocessor_;
  gpu::Session session_;
  gpu::Dispatch dispatch_;
  gpu::Routine routine_;
  gpu::Memory table_;
  OutputPool outputs_;
  /// One for each slot.
  std::array<std::optional<gpu::Recording>, gpu::kMostSlots> recordings_;
};

/// The kernel for a table of this type.
gpu::Dispatch frame_kernel(const gpu::Facts& facts, DType dtype);

}  // namespace dwell::vision
