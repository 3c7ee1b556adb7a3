#include "passes/weights.h"

#include <algorithm>
#include <utility>

#include "ops/copy.h"
#include "ops/nn/window.h"

namespace dwell::passes {
namespace {

void append_parameters(Quantization& to, const Quantization& from, int64_t index) {
  to.scales.push_back(from.scales[from.scales.size() > 1 ? index : 0]);
  to.zero_points.push_back(from.zero_points[from.zero_points.size() > 1 ? index : 0]);
}

}  // namespace

const Conv* as_constant_conv(const Node& node) {
  const auto* conv = node.as<Conv>();
  if (conv == nullptr || !conv->pieces.empty() || !conv->zero_points.empty() ||
      !node.inputs[Conv::kWeights]->constant) {
    return nullptr;
  }
  const Value* bias = node.input(Conv::kBias);
  return bias == nullptr || bias->constant ? conv : nullptr;
}

bool is_unpadded_1x1(const Conv& conv) {
  return !conv.transposed && std::ranges::all_of(conv.window.axes, [](const WindowAxis& axis) {
    return axis.size == 1 && !axis.is_padded();
  });
}

std::optional<WindowAxes> explicit_window(const Node& conv) {
  const Conv& op = *conv.as<Conv>();
  if (op.transposed) return std::nullopt;
  if (op.window.padding == Padding::fixed) return op.window.axes;

  Shape shape = conv.inputs[0]->shape;
  if (shape.size() != 4) return std::nullopt;
  for (int index = 0; index < 2; ++index) {
    if (!is_free(shape[2 + index])) continue;
    const WindowAxis& axis = op.window.axes[index];
    if (axis.stride > 1 && axis.size > 1) return std::nullopt;
    // Every size gives the same pads.
    shape[2 + index] = 1;
  }
  return resolve_pads(op.window, shape);
}

Value* take_indices(Graph& graph, const Value& constant, int axis,
                    std::span<const int64_t> indices) {
  std::optional<Quantization> quantization = constant.quantization;
  if (quantization && quantization->scales.size() > 1 &&
      normalize_axis(quantization->axis, constant.shape.size()) == axis) {
    quantization = Quantization{.axis = axis};
    for (const int64_t index : indices) {
      append_parameters(*quantization, *constant.quantization, index);
    }
  }
  return graph.add_constant(take(constant.constant.value(), axis, indices),
                            std::move(quantization));
}

Value* stack(Graph& graph, std::span<Value* const> constants) {
  std::vector<Tensor> parts;
  std::optional<Quantization> quantization = Quantization();
  for (const Value* constant : constants) {
    parts.push_back(constant->constant.value());
    if (!constant->quantization) quantization.reset();
    for (int64_t index = 0; quantization && index < constant->shape[0]; ++index) {
      append_parameters(*quantization, *constant->quantization, index);
    }
  }
  return graph.add_constant(concatenate(parts, 0), std::move(quantization));
}

}  // namespace dwell::passes
