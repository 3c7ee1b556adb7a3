// Files list a transposed convolution's input channels first, and Dwell its outputs.
#include "formats/composites.h"
#include "ops/known.h"
#include "ops/math/quantize.h"
#include "ops/shape/reshape.h"

namespace dwell {
namespace {

Value* outputs_first(const Builder& builder, Value* weights, int64_t groups) {
  Shape shape = weights->shape;
  require(groups > 0 && shape[0] >= groups && shape[0] % groups == 0, shape[0],
          " channels do not form ", groups, " groups");
  const int64_t inputs = shape[0] / groups;
  const int64_t outputs = shape[1];
  shape[0] = groups * outputs;
  shape[1] = inputs;
  Value* grouped = builder.precompute(builder.reshape(weights, {groups, inputs, outputs, -1}));
  Value* swapped = builder.precompute(builder.add(Transpose({0, 2, 1, 3}), {grouped}));
  return builder.precompute(builder.reshape(swapped, shape));
}

}  // namespace

/// Quantized weights are rearranged as integers, so that the layer can still run in 8 bits.
Value* transposed_weights(const Builder& builder, Value* weights, int64_t groups) {
  require(element_count(weights->shape) > 0, "the weights are empty");
  const auto* dequantize = made_by<Dequantize>(weights);
  if (dequantize == nullptr) return outputs_first(builder, weights, groups);

  const Quantization& stored = dequantize->quantization;
  const bool per_tensor = stored.scales.size() == 1;
  const bool per_group = stored.axis == 0 && std::ssize(stored.scales) == groups;
  if (!per_tensor && !per_group && stored.axis != 1) return outputs_first(builder, weights, groups);

  Value* integers = outputs_first(builder, builder.precompute(weights->producer->input(0)), groups);
  Quantization rearranged;
  const int64_t outputs = weights->shape[1];
  for (int64_t channel = 0; channel < (per_tensor ? 1 : groups * outputs); ++channel) {
    const int64_t index = per_group ? channel / outputs : channel % outputs;
    rearranged.scales.push_back(stored.scales[index]);
    rearranged.zero_points.push_back(stored.zero_points[index]);
  }
  integers->quantization = rearranged;
  return builder.add(Dequantize(std::move(rearranged)), {integers});
}

}  // namespace dwell
