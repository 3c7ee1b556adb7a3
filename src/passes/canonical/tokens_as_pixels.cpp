// A linear layer on tokens is a convolution between views of them as pixels. This moves the work
// between two such layers onto those pixels too, where it can join epilogues and chains.
#include <algorithm>

#include "ops/nn/layer_norm.h"
#include "ops/shape/reshape.h"
#include "passes/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

constexpr int kTokenRank = 3;

/// The image that these tokens are `pixels_as_rows` of, or null.
Value* image_behind(const Value& tokens) {
  if (tokens.rank() != kTokenRank || made_by<Reshape>(&tokens) == nullptr) return nullptr;
  const Value* rows = tokens.producer->inputs[0];
  const auto* transpose = made_by<Transpose>(rows);
  if (transpose == nullptr || transpose->order != std::vector{0, 2, 3, 1}) return nullptr;
  Value* image = rows->producer->inputs[0];
  const Shape& shape = tokens.shape;
  const bool matches = image->shape == Shape{shape[0], shape[2], 1, shape[1]} &&
                       image->quantization == tokens.quantization && is_per_tensor(tokens);
  return matches ? image : nullptr;
}

Value* as_pixels(Graph& graph, Value* rows, Node& before) {
  if (Value* image = image_behind(*rows)) return image;
  if (rows->rank() < kTokenRank && element_count(rows->shape) == 1) return rows;
  return rows_as_pixels(graph, add_leading_axes(graph, rows, kTokenRank, before), before);
}

void replace(Graph& graph, Node& node, std::shared_ptr<const Op> op, std::vector<Value*> inputs) {
  Value* image = add_twin(graph, node, std::move(op), std::move(inputs));
  node.sources.clear();
  node.note.clear();
  supersede(graph, node, pixels_as_rows(graph, image, node.output()->rank(), node));
}

void convert_norm(Graph& graph, Node& node) {
  // Longer rows are whole planes, as in instance normalisation.
  constexpr int64_t kMostChannels = 4096;
  LayerNorm norm = *node.as<LayerNorm>();
  const Value& x = *node.inputs[0];
  if (norm.per_pixel || x.rank() < kTokenRank || x.rank() > 4 || norm.row_of(x.shape).size() != 1 ||
      is_free(x.shape.back()) || x.shape.back() > kMostChannels) {
    return;
  }
  norm.per_pixel = true;
  norm.axis = 1;
  std::vector<Value*> inputs = node.inputs;
  inputs[0] = as_pixels(graph, inputs[0], node);
  replace(graph, node, std::make_shared<const LayerNorm>(norm), std::move(inputs));
}

void convert_elementwise(Graph& graph, Node& node) {
  const auto was_image = [&](const Value* x) {
    return image_behind(*x) != nullptr && same_shape(*x, *node.output());
  };
  const auto can_turn = [](const Value* x) {
    return is_per_tensor(*x) && (x->rank() == kTokenRank || x->constant);
  };
  if (std::ranges::none_of(node.inputs, was_image) || !std::ranges::all_of(node.inputs, can_turn) ||
      !is_per_tensor(*node.output())) {
    return;
  }
  std::vector<Value*> inputs = node.inputs;
  for (Value*& input : inputs) input = as_pixels(graph, input, node);
  replace(graph, node, node.op, std::move(inputs));
}

/// Lets the next layer read the image that its tokens came from.
void cancel_views(Graph& graph, Node& transpose) {
  const Value* rows = transpose.inputs[0];
  if (transpose.as<Transpose>()->order != std::vector{0, 3, 1, 2} ||
      made_by<Reshape>(rows) == nullptr) {
    return;
  }
  Value* image = image_behind(*rows->producer->inputs[0]);
  const Value& result = *transpose.output();
  if (image != nullptr && same_shape(*image, result) &&
      image->quantization == result.quantization) {
    bypass(graph, transpose, image);
  }
}

}  // namespace

void tokens_as_pixels(Graph& graph) {
  for (Node* node : graph.snapshot()) {
    if (node->as<LayerNorm>() != nullptr) {
      convert_norm(graph, *node);
    } else if (is_elementwise(*node)) {
      convert_elementwise(graph, *node);
    } else if (node->as<Transpose>() != nullptr) {
      cancel_views(graph, *node);
    }
  }
}

}  // namespace dwell::passes
