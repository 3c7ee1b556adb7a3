#include "plan/work.h"

#include <algorithm>

#include <cmath>
#include "ops/math/matmul.h"
#include "ops/nn/attention.h"
#include "ops/nn/conv.h"

namespace dwell {

int64_t multiply_adds(const Node& node) {
  const Shape& output = node.output()->shape;
  if (const auto* conv = node.as<Conv>()) {
    // Each weight meets each output pixel once, or each input pixel when transposed.
    const Shape& image = conv->transposed ? node.inputs[0]->shape : output;
    return image[0] * image[2] * image[3] * element_count(node.inputs[Conv::kWeights]->shape);
  }
  if (node.as<MatMul>() != nullptr) return element_count(output) * node.inputs[0]->shape.back();
  return node.as<Attention>() != nullptr ? std::llround(node.op->work(node)) : 0;
}

int64_t bytes_moved(const Plan& plan, const Step& step) {
  int64_t bytes = 0;
  const auto count = [&](const Descriptor& tensor) {
    // A plan that is interpreted has no buffers, and still gives its tensors pitches.
    const bool is_stored = tensor.buffer >= 0
                               ? plan.buffers[tensor.buffer].home != Buffer::Home::fused
                               : !tensor.pitches.empty();
    if (!is_stored) return;
    // An expanded tensor has more elements than memory.
    const int64_t elements = std::min(element_count(tensor.shape), tensor.extent());
    bytes += elements * static_cast<int64_t>(size_of(tensor.dtype));
  };
  for_each_tensor(step, count);
  return bytes;
}

}  // namespace dwell
