#include "gpu/drivers/cuda_context.h"

#include "gpu/drivers/driver.h"

namespace dwell::gpu::cuda {

const Api& api() {
  static const Api loaded;
  return loaded;
}

void check(int status, std::string_view action) {
  if (status == 0) return;
  const char* reason = nullptr;
  api().cuGetErrorString(status, &reason);
  fail<DeviceError>("CUDA cannot ", action, ": ", reason != nullptr ? reason : "unknown error");
}

// While any thread captures a graph in the global mode, as PyTorch does, an allocation or a wait
// on a thread that is not relaxed fails, and spoils the capture.
Current::Current(void* context) {
  api().cuCtxPushCurrent_v2(context);
  api().cuThreadExchangeStreamCaptureMode(&capture_mode_);
}

Current::~Current() {
  api().cuThreadExchangeStreamCaptureMode(&capture_mode_);
  void* context = nullptr;
  api().cuCtxPopCurrent_v2(&context);
}

std::shared_ptr<void> own(void* context, void* handle, int (*release)(void*)) {
  return {handle, [context, release](void* done) {
            if (is_forked()) return;
            const Current current(context);
            release(done);
          }};
}

}  // namespace dwell::gpu::cuda
