// Kernels take bytes with one scale. An image with a range for each channel becomes plain bytes
// between factors and offsets, which the layers on both sides can take in.
#include <algorithm>

#include "graph/tensors.h"
#include "passes/quantized/conversions.h"
#include "passes/quantized/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

/// Whether the node quantizes the channels of an image, only for them to be read back.
bool has_channel_ranges(const Node& node) {
  const auto* op = node.as<Quantize>();
  if (op == nullptr || !is_8bit(op->to) || is_per_tensor(op->quantization) ||
      op->quantization.axis != 1 || !is_image(*node.inputs[0]) || node.inputs[0]->constant ||
      node.output()->is_output) {
    return false;
  }
  return std::ranges::all_of(node.output()->users, [&](const Node* user) {
    const auto* back = user->as<Dequantize>();
    return back != nullptr && back->quantization == op->quantization;
  });
}

void split(Graph& graph, Node& quantize) {
  const Quantize& op = *quantize.as<Quantize>();
  const auto per_channel = [&](const std::vector<float>& elements) {
    return graph.add_constant(make_tensor({1, std::ssize(elements), 1, 1}, elements));
  };
  std::vector<float> zeros;
  zeros.reserve(op.quantization.zero_points.size());
  for (const int32_t zero : op.quantization.zero_points) {
    zeros.push_back(static_cast<float>(zero + (op.to == DType::i8 ? kByteValues / 2 : 0)));
  }
  const bool shares_zero = std::ranges::count(zeros, zeros[0]) == std::ssize(zeros);
  const Quantization plain = {{1}, {shares_zero ? static_cast<int32_t>(zeros[0]) : 0}};
  const bool has_scales = std::ranges::count(op.quantization.scales, 1) != std::ssize(zeros);
  Value* scales = has_scales ? per_channel(op.quantization.scales) : nullptr;
  Value* offsets = shares_zero ? nullptr : per_channel(zeros);
  const auto step = [&](Function function, Value* x, Value* operand) {
    return operand != nullptr ? graph.add(binary(function), {x, operand}, {}, &quantize) : x;
  };

  Value* x = step(Function::div, quantize.inputs[0], scales);
  if (offsets != nullptr)
    x = step(Function::add, graph.add(unary(Function::round), {x}, {}, &quantize), offsets);
  x = graph.add(Dequantize(plain), {add_quantize(graph, x, plain, quantize.sources, quantize)}, {},
                &quantize);
  x = step(Function::mul, step(Function::sub, x, offsets), scales);
  for (Node* user : std::vector<Node*>(quantize.output()->users)) supersede(graph, *user, x);
}

}  // namespace

void split_channel_ranges(Graph& graph) {
  for (Node* node : graph.snapshot()) {
    if (has_channel_ranges(*node)) split(graph, *node);
  }
}

}  // namespace dwell::passes
