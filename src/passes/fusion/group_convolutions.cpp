#include <algorithm>

#include "graph/tensors.h"
#include "passes/arithmetic.h"
#include "passes/list.h"
#include "passes/rewrite.h"
#include "passes/weights.h"

namespace dwell::passes {
namespace {

/// A convolution of some channels of `source`.
struct Piece {
  Node* conv;
  Value* source;
  SliceRange channels;

  Value* weights() const { return conv->inputs[Conv::kWeights]; }
};

std::optional<Piece> piece_behind(const Value* value) {
  Node* conv = value->producer;
  if (conv == nullptr || value->only_user() == nullptr || as_constant_conv(*conv) == nullptr) {
    return std::nullopt;
  }
  if (!has_constant_operands(*conv)) return std::nullopt;
  const Node* slice = conv->inputs[0]->producer;
  const auto channels = slice != nullptr ? sliced_channels(*slice) : std::nullopt;
  if (!channels || (channels->step != 1 && channels->count > 1)) return std::nullopt;
  return Piece{conv, slice->inputs[0], *channels};
}

/// Whether `next` is the group that comes after `previous`.
bool continues(const Piece& previous, const Piece& next) {
  const Conv& a = *previous.conv->as<Conv>();
  const Conv& b = *next.conv->as<Conv>();
  return next.source == previous.source &&
         next.channels.begin == previous.channels.begin + previous.channels.count &&
         next.weights()->shape == previous.weights()->shape &&
         next.weights()->dtype == previous.weights()->dtype &&
         next.conv->output()->quantization == previous.conv->output()->quantization &&
         a.window == b.window && a.groups == b.groups && a.transposed == b.transposed &&
         a.output_padding == b.output_padding && a.output_size == b.output_size &&
         a.epilogue == b.epilogue;
}

Value* stack_weights(Graph& graph, const std::vector<Piece>& pieces) {
  std::vector<Value*> weights;
  weights.reserve(pieces.size());
  for (const Piece& piece : pieces) weights.push_back(piece.weights());
  return stack(graph, weights);
}

Value* stack_biases(Graph& graph, const std::vector<Piece>& pieces) {
  const DType dtype = pieces[0].source->dtype == DType::f32 ? DType::f32 : DType::i32;
  const Tensor zeros = make_zeros(dtype, {pieces[0].weights()->shape[0]});
  std::vector<Value*> biases;
  for (const Piece& piece : pieces) {
    Value* bias = piece.conv->input(Conv::kBias);
    biases.push_back(bias != nullptr ? bias : graph.add_constant(zeros));
  }
  return stack(graph, biases);
}

Value* stack_operands(Graph& graph, const std::vector<Piece>& pieces, int input) {
  std::vector<float> all;
  for (const Piece& piece : pieces) {
    const auto own = channel_floats(*piece.conv->inputs[input], piece.weights()->shape[0]).value();
    all.insert(all.end(), own.begin(), own.end());
  }
  return graph.add_constant(make_tensor({1, std::ssize(all), 1, 1}, all));
}

void group(Graph& graph, Node& concat, const std::vector<Piece>& pieces) {
  Conv conv = *pieces[0].conv->as<Conv>();
  conv.groups *= std::ssize(pieces);
  const int64_t begin = pieces[0].channels.begin;
  const int64_t end = begin + pieces[0].channels.count * std::ssize(pieces);
  std::vector<Value*> inputs = {slice_channels(graph, pieces[0].source, begin, end, concat),
                                stack_weights(graph, pieces), stack_biases(graph, pieces)};
  for (Instruction& step : conv.epilogue) {
    if (!is_binary(step.function)) continue;
    inputs.push_back(stack_operands(graph, pieces, step.operand));
    step.operand = static_cast<int>(inputs.size()) - 1;
  }

  Value* grouped = graph.add(std::move(conv), std::move(inputs), {}, &concat);
  for (const Piece& piece : pieces) {
    absorb_sources(*grouped->producer, *piece.conv);
    absorb_sources(*grouped->producer, *piece.conv->inputs[0]->producer);
  }
  supersede(graph, concat, grouped);
}

}  // namespace

void group_convolutions(Graph& graph) {
  for (Node* node : graph.snapshot()) {
    if (!joins_channels(*node)) continue;
    std::vector<Piece> pieces;
    for (const Value* input : node->inputs) {
      const std::optional<Piece> piece = piece_behind(input);
      if (!piece || (!pieces.empty() && !continues(pieces.back(), *piece))) break;
      pieces.push_back(*piece);
    }
    if (pieces.size() == node->inputs.size()) group(graph, *node, pieces);
  }
}

}  // namespace dwell::passes
