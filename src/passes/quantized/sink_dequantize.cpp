// This is also what rearranges quantized weights, whose scales follow their axis.
#include <algorithm>

#include "graph/tensors.h"
#include "ops/shape/reshape.h"
#include "passes/quantized/conversions.h"
#include "passes/quantized/list.h"
#include "passes/quantized/selection.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

/// The parameters after a reshape, if one axis of `to` still tells which scale applies.
std::optional<Quantization> after_reshape(const Quantization& old, const Shape& from,
                                          const Shape& to) {
  if (!is_static(from) || !is_static(to) || element_count(from) == 0) return std::nullopt;
  const int64_t run = dense_pitches(from)[old.axis];
  const int64_t count = from[old.axis];
  const Shape pitches = dense_pitches(to);
  for (int axis = 0; axis < std::ssize(to); ++axis) {
    if (run % pitches[axis] != 0 || pitches[axis] * to[axis] % (run * count) != 0) continue;
    Quantization result{.axis = axis};
    for (int64_t index = 0; index < to[axis]; ++index) {
      const int64_t channel = index * pitches[axis] / run % count;
      result.scales.push_back(old.scales[channel]);
      result.zero_points.push_back(old.zero_points[channel]);
    }
    return result;
  }
  return std::nullopt;
}

std::optional<Quantization> after_move(Quantization parameters, const Node& node) {
  if (is_per_tensor(parameters)) return parameters;
  if (const auto* transpose = node.as<Transpose>()) {
    const std::vector<int>& order = transpose->order;
    parameters.axis = static_cast<int>(std::ranges::find(order, parameters.axis) - order.begin());
    return parameters;
  }
  if (node.as<Reshape>() == nullptr || !node.output()->has_shape) return std::nullopt;
  return after_reshape(parameters, node.inputs[0]->shape, node.output()->shape);
}

Value* stored_behind(const Value* real) { return real->producer->inputs[0]; }

/// The Dequantize that makes the data of `node`, if it is the same for all its data inputs.
const Dequantize* common_dequantize(const Node& node) {
  const auto* first = made_by<Dequantize>(node.inputs[0]);
  if (first == nullptr) return nullptr;
  const Value& stored = *stored_behind(node.inputs[0]);
  if (!stored.constant && bytes_behind(node.inputs[0]) == nullptr) return nullptr;
  const bool is_common = std::ranges::all_of(data_inputs(node), [&](const Value* input) {
    const auto* op = made_by<Dequantize>(input);
    return op != nullptr && op->quantization == first->quantization &&
           stored_behind(input)->dtype == stored.dtype;
  });
  return is_common ? first : nullptr;
}

void sink_past(Graph& graph, Node& node, const Dequantize& dequantize) {
  const std::optional<Quantization> parameters = after_move(dequantize.quantization, node);
  if (!parameters) return;
  int32_t stored_fill = 0;
  if (const std::optional<double> fill = fill_of(node)) {
    if (bytes_behind(node.inputs[0]) == nullptr) return;
    stored_fill = stored_value(static_cast<float>(*fill), *parameters);
    if (real_value(stored_fill, *parameters) != static_cast<float>(*fill)) return;
  }
  Value* moved = add_converted(graph, node, stored_behind, stored_fill);
  moved->quantization = parameters;
  Value* real = graph.add(Dequantize(*parameters), {moved}, {}, &node);
  for (const Value* input : data_inputs(node)) absorb_sources(*real->producer, *input->producer);
  if (moved->constant) absorb_sources(*real->producer, node);
  real->name = node.output()->name;
  bypass(graph, node, real);
}

}  // namespace

void sink_dequantize(Graph& graph) {
  for (Node* node : graph.snapshot()) {
    if (ignores_scale(*node) && bytes_behind(node->inputs[0]) != nullptr) {
      absorb_sources(*node, *node->inputs[0]->producer);
      Graph::set_input(*node, 0, bytes_behind(node->inputs[0]));
    } else if (is_selection(*node)) {
      if (const Dequantize* op = common_dequantize(*node)) sink_past(graph, *node, *op);
    }
  }
}

}  // namespace dwell::passes
