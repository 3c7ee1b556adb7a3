#include "ops/math/elementwise.h"
#include "ops/nn/resize.h"
#include "ops/shape/pad.h"
#include "passes/arithmetic.h"
#include "passes/exactness.h"
#include "passes/list.h"
#include "passes/rewrite.h"
#include "passes/weights.h"

namespace dwell::passes {
namespace {

bool adds_pixels(const Node& resize) {
  const Value& x = *resize.inputs[0];
  const Value& y = *resize.output();
  const Value& parameters = *resize.inputs[1];
  if (!parameters.constant || x.rank() != 4) return false;
  if (parameters.dtype == DType::f32) {
    const auto scales = parameters.constant->elements<float>();
    return scales[2] * scales[3] > 1;
  }
  const auto from = std::span(x.shape).subspan(2);
  return is_static(from) && element_count(std::span(y.shape).subspan(2)) > element_count(from);
}

bool only_repeats_pixels(const Node& resize) {
  const Shape& from = resize.inputs[0]->shape;
  return resize.as<Resize>()->filter == Resize::Filter::nearest || (from[2] == 1 && from[3] == 1);
}

bool can_precede_resize(const Node& node, const Node& resize, bool exact) {
  if (node.as<Lookup>() != nullptr) {
    return node.output()->dtype == resize.output()->dtype && only_repeats_pixels(resize);
  }
  const Conv* conv = as_constant_conv(node);
  if (conv == nullptr || conv->transposed || conv->window.axes != WindowAxes()) return false;
  // With few inputs per filter, resizing more channels would cost more than is saved.
  const Shape& weights = node.inputs[Conv::kWeights]->shape;
  if (weights[0] > resize.output()->shape[1] && weights[1] < 16) return false;
  if (only_repeats_pixels(resize)) return has_constant_operands(node);
  // The weights of a blend add up to 1, so it commutes with what is affine and not rounded.
  return node.inputs[0]->dtype == DType::f32 && conv->epilogue.empty() && !exact;
}

/// Runs `node` on the input of `enlarger`, and then `op` with that node's parameters.
void exchange(Graph& graph, Node& node, const Node& enlarger, std::shared_ptr<const Op> op) {
  std::vector<Value*> inputs = node.inputs;
  inputs[0] = enlarger.inputs[0];
  Value* small = add_twin(graph, node, node.op, std::move(inputs));
  Value* parameters = enlarger.inputs[1];
  if (enlarger.as<Resize>() != nullptr) {
    parameters = resize_parameters(graph, enlarger, small->shape[1]);
  }
  Value* large = add_move(graph, std::move(op), {small, parameters}, node);
  node.sources = enlarger.sources;
  supersede(graph, node, large);
}

}  // namespace

void enlarge_late(Graph& graph) {
  const auto exact = find_exact_nodes(graph);
  for (Node* node : graph.snapshot()) {
    const Value* link = node->input(0);
    if (link == nullptr || link->producer == nullptr || link->only_user() == nullptr) continue;
    const Node& enlarger = *link->producer;
    if (!is_image(*link) || link->quantization != enlarger.inputs[0]->quantization) continue;

    const auto* lookup = node->as<Lookup>();
    if (enlarger.as<Resize>() != nullptr) {
      if (adds_pixels(enlarger) && can_precede_resize(*node, enlarger, exact.contains(node))) {
        exchange(graph, *node, enlarger, enlarger.op);
      }
    } else if (lookup != nullptr && link->dtype == DType::u8 && lookup->output_type == DType::u8 &&
               zero_pads(enlarger)) {
      Pad pad;
      pad.fill = lookup->table[static_cast<size_t>(stored_zero(*link))];
      exchange(graph, *node, enlarger, std::make_shared<const Pad>(pad));
    }
  }
}

}  // namespace dwell::passes
