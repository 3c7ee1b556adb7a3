// The device's primary context, which Dwell shares with other libraries in the process.
#pragma once

#include <memory>
#include <string_view>

#include "gpu/drivers/cuda_api.h"

namespace dwell::gpu::cuda {

const Api& api();
void check(int status, std::string_view action);

/// Makes a context the thread's own for a while. Every call that needs one is made inside this.
class Current {
 public:
  explicit Current(void* context);
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current();

 private:
  int capture_mode_ = kCaptureRelaxed;
};

std::shared_ptr<void> own(void* context, void* handle, int (*release)(void*));

}  // namespace dwell::gpu::cuda
