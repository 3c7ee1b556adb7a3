#pragma once

#include "dwell/tensor.h"
#include "plan/block_pool.h"

namespace dwell {

/// Makes a model's outputs. The heap would keep the pages of large ones for good, on each thread
/// that has made one, or map the very largest anew for each run.
class OutputPool {
 public:
  OutputPool();

  /// Uninitialised. It may outlive the pool.
  Tensor make(DType dtype, Shape shape);

 private:
  BlockPool blocks_;
};

}  // namespace dwell
