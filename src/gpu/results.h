// Outputs that stay in CUDA memory. Allocating it takes longer than a small network does, so it is
// used again. But any stream may still be reading an output that the caller has dropped, and only
// waiting for the whole device tells that none is. So dropped outputs are set aside, and one wait
// serves a great many.
#pragma once

#include <memory>
#include <mutex>
#include <span>

#include "dwell/tensor.h"
#include "gpu/drivers/driver.h"
#include "plan/block_pool.h"

namespace dwell::gpu {

class Results {
 public:
  explicit Results(Driver& driver);
  Results(const Results&) = delete;
  Results& operator=(const Results&) = delete;

  /// A tensor of the same type and shape, whose memory nothing else uses. It may outlive this.
  Tensor make(const Tensor& like);
  /// Sets the addresses that `make` is likely to give for such tensors next, if they are small.
  void predict(std::span<const Tensor> likes, std::span<Address> addresses);
  /// Once many outputs have been dropped, waits for the device and makes their memory idle.
  void reuse_dropped();

 private:
  struct Dropped;
  class Held;

  Memory carve(int64_t bytes);

  Driver& driver_;
  BlockPool blocks_;
  std::shared_ptr<Dropped> dropped_;
  std::mutex slab_mutex_;
  /// The blocks that were carved from it own it.
  std::weak_ptr<void> slab_;
  int64_t slab_left_ = 0;
};

}  // namespace dwell::gpu
