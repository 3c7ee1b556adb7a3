#include "cpu/storage.h"

#include <vector>

#include "cpu/kernel.h"

namespace dwell::cpu {

void store_in_bfloat16(Plan& plan) {
  struct Uses {
    std::vector<Descriptor*> tensors;
    bool all_take_it = true;
    bool is_rounded = false;
  };
  std::vector<Uses> buffers(plan.buffers.size());
  for (Step& step : plan.steps) {
    Call& call = step.calls[0];
    const auto& kernel = static_cast<const Kernel&>(*call.kernel);
    const auto note = [&](Descriptor& tensor, int input) {
      if (tensor.buffer < 0) return;
      Uses& uses = buffers[tensor.buffer];
      uses.tensors.push_back(&tensor);
      uses.all_take_it &= tensor.dtype == DType::f32 && kernel.takes_bfloat16(call, input);
      uses.is_rounded |= input == 0 && kernel.lowers_precision();
    };
    for (Descriptor& output : call.outputs) note(output, Kernel::kOutput);
    for (int input = 0; Descriptor & tensor : call.inputs) note(tensor, input++);
  }
  for (size_t index = 0; Buffer & buffer : plan.buffers) {
    const Uses& uses = buffers[index++];
    if (buffer.home != Buffer::Home::arena || !uses.all_take_it || !uses.is_rounded) continue;
    for (Descriptor* tensor : uses.tensors) tensor->dtype = kBfloat16;
    buffer.bytes /= 2;
  }
}

}  // namespace dwell::cpu
