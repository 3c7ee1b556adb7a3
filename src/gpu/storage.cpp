#include "gpu/storage.h"

#include <algorithm>
#include <limits>

#include "gpu/float16.h"
#include "gpu/kernels/kernel.h"
#include "graph/tensors.h"

namespace dwell::gpu {
namespace {

struct Uses {
  std::vector<Descriptor*> tensors;
  bool must_be_dense = false;
};

std::vector<Uses> uses_of_buffers(Plan& plan) {
  std::vector<Uses> buffers(plan.buffers.size());
  for (Step& step : plan.steps) {
    Call& call = step.calls[0];
    for (auto* tensors : {&call.outputs, &call.inputs}) {
      for (Descriptor& tensor : *tensors) {
        if (tensor.buffer < 0) continue;
        Uses& uses = buffers[tensor.buffer];
        uses.tensors.push_back(&tensor);
        uses.must_be_dense |= entry_of(call).role == Role::host;
      }
    }
  }
  return buffers;
}

/// Whether each axis either steps by whole pixels or stays within one.
bool respects_pixels(const Descriptor& tensor, int64_t pixel) {
  int64_t last = tensor.offset % pixel;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.pitches[axis] % pixel != 0) last += (tensor.shape[axis] - 1) * tensor.pitches[axis];
  }
  return tensor.block == 1 && last < pixel;
}

void pad_pixels(Buffer& buffer, const Uses& uses) {
  const Descriptor& written = *uses.tensors[0];
  if (uses.must_be_dense || !written.fits(Layout::channels_last)) return;
  const int64_t pixel = written.pitches[3];
  const auto size = static_cast<int64_t>(size_of(written.dtype));
  const int64_t padded = round_up(pixel * size, kWidestLoad) / size;
  const auto respects = [&](const Descriptor* tensor) { return respects_pixels(*tensor, pixel); };
  if (pixel <= 4 || !std::ranges::all_of(uses.tensors, respects)) return;
  for (Descriptor* tensor : uses.tensors) {
    tensor->offset = tensor->offset / pixel * padded + tensor->offset % pixel;
    for (int64_t& pitch : tensor->pitches) {
      if (pitch % pixel == 0) pitch = pitch / pixel * padded;
    }
  }
  buffer.bytes = ceil_div(buffer.bytes, pixel * size) * padded * size;
}

}  // namespace

void adapt_storage(Plan& plan) {
  const std::vector<bool> stay_float32 = plan.precision == Precision::f16
                                             ? buffers_kept_in_float32(plan)
                                             : std::vector<bool>(plan.buffers.size(), true);
  for (size_t index = 0; const Uses& uses : uses_of_buffers(plan)) {
    const bool stays_float32 = stay_float32[index];
    Buffer& buffer = plan.buffers[index++];
    if (uses.tensors.empty()) continue;
    if (buffer.home == Buffer::Home::arena) {
      if (uses.tensors[0]->dtype == DType::f32 && !stays_float32) {
        for (Descriptor* tensor : uses.tensors) tensor->dtype = DType::f16;
        buffer.bytes /= 2;
      }
      pad_pixels(buffer, uses);
    }
    const auto size = static_cast<int64_t>(size_of(uses.tensors[0]->dtype));
    require<DeviceError>(buffer.bytes / size <= std::numeric_limits<int32_t>::max(), "a tensor of ",
                         buffer.bytes, " bytes is too large for the GPU's 32-bit indices");
  }
}

}  // namespace dwell::gpu
