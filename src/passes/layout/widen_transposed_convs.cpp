// A transposed convolution whose filter equals its stride turns each input pixel into a patch of
// its own. Kernels spend a vector on each output pixel, which few channels cannot fill, so here a
// 1x1 convolution computes a whole patch at once and one copy lays the patches out.
#include <algorithm>

#include "ops/copy.h"
#include "ops/math/elementwise.h"
#include "ops/shape/concat.h"
#include "ops/shape/gather.h"
#include "ops/shape/reshape.h"
#include "passes/arithmetic.h"
#include "passes/list.h"
#include "passes/rewrite.h"
#include "passes/weights.h"

namespace dwell::passes {
namespace {

constexpr int64_t kMostChannels = 4;

bool makes_separate_patches(const Conv& conv, const Node& node) {
  if (!conv.transposed || conv.groups != 1 || node.inputs[0]->rank() != 4) return false;
  for (size_t index = 0; index < 2; ++index) {
    const WindowAxis& axis = conv.window.axes[index];
    if (axis != WindowAxis{axis.size, axis.size} || conv.output_padding[index] != 0) return false;
    const int64_t size = node.inputs[0]->shape[2 + index];
    if (conv.output_size && (is_free(size) || (*conv.output_size)[index] != size * axis.size)) {
      return false;
    }
  }
  return conv.window.axes != WindowAxes{};
}

/// Whether each operand of the epilogue is a constant that is the same for all pixels.
bool has_uniform_operands(const Conv& conv, const Node& node) {
  return has_constant_operands(node) &&
         std::ranges::none_of(conv.epilogue, &Instruction::zero_extended);
}

/// The order of a patch's elements among the channels of the 1x1 convolution.
struct Patch {
  int64_t channels;
  int64_t rows;
  int64_t columns;
  /// The copy has the longest runs if this follows the layout of its destination.
  bool is_planar;

  int64_t size() const { return channels * rows * columns; }
  /// The channel of the result that each element belongs to.
  Shape owners() const {
    Shape result(size());
    for (int64_t index = 0; index < size(); ++index) {
      result[index] = is_planar ? index / (rows * columns) : index % channels;
    }
    return result;
  }
};

Value* add_pointwise(Graph& graph, Node& node, const Patch& patch) {
  const Shape owners = patch.owners();
  std::vector<Value*> inputs = node.inputs;

  const Value& weights = *node.inputs[Conv::kWeights];
  const Tensor filters =
      transpose(weights.constant.value(),
                patch.is_planar ? std::vector{0, 2, 3, 1} : std::vector{2, 3, 0, 1});
  inputs[Conv::kWeights] =
      graph.add_constant(filters.reshaped({patch.size(), weights.shape[1], 1, 1}),
                         take_indices(graph, weights, 0, owners)->quantization);
  if (const Value* bias = node.input(Conv::kBias)) {
    inputs[Conv::kBias] = take_indices(graph, *bias, 0, owners);
  }

  Conv pointwise;
  pointwise.dequantizes = node.as<Conv>()->dequantizes;
  pointwise.epilogue = node.as<Conv>()->epilogue;
  for (const Instruction& step : pointwise.epilogue) {
    const Value* operand = is_binary(step.function) ? node.inputs[step.operand] : nullptr;
    if (operand != nullptr && element_count(operand->shape) > 1) {
      inputs[step.operand] = take_indices(graph, *operand, operand->rank() - 3, owners);
    }
  }
  return add_twin(graph, node, std::make_shared<const Conv>(pointwise), inputs);
}

/// The target of the last Reshape, where a 0 keeps the batch or the channels.
Value* enlarged_shape(Graph& graph, Value* patches, const Patch& patch, Node& before) {
  const Shape& shape = before.output()->shape;
  if (is_static(std::span(shape).subspan(2))) {
    return add_integers(graph, {0, 0, shape[2], shape[3]});
  }
  Value* sizes = graph.add(ShapeOf(), {patches}, {}, &before);
  sizes = graph.add(Gather(0), {sizes, add_integers(graph, {2, 3})}, {}, &before);
  sizes = graph.add(binary(Function::mul),
                    {sizes, add_integers(graph, {patch.rows, patch.columns})}, {}, &before);
  return graph.add(Concat(0), {add_integers(graph, {0, 0}), sizes}, {}, &before);
}

Value* lay_out(Graph& graph, Value* patches, const Patch& patch, Node& before) {
  const auto reshape = [&](Value* x, Value* target) {
    return add_move(graph, Reshape(Reshape::Rule::target), {x, target}, before);
  };
  // With the channels last, splitting them moves no other axis, whose size may be free.
  Value* y = add_move(graph, Transpose({0, 2, 3, 1}), {patches}, before);
  if (patch.is_planar) {
    y = reshape(y, add_integers(graph, {0, 0, 0, patch.channels, patch.rows, patch.columns}));
    y = add_move(graph, Transpose({0, 3, 1, 4, 2, 5}), {y}, before);
  } else {
    y = reshape(y, add_integers(graph, {0, 0, 0, patch.rows, patch.columns, patch.channels}));
    y = add_move(graph, Transpose({0, 5, 1, 3, 2, 4}), {y}, before);
  }
  return reshape(y, enlarged_shape(graph, patches, patch, before));
}

}  // namespace

void widen_transposed_convs(Graph& graph) {
  for (Node* node : graph.snapshot()) {
    const Conv* conv = as_constant_conv(*node);
    if (conv == nullptr || !makes_separate_patches(*conv, *node)) continue;
    const Shape& filter = node->inputs[Conv::kWeights]->shape;
    if (filter[0] > kMostChannels || !has_uniform_operands(*conv, *node)) continue;
    const Patch patch{filter[0], filter[2], filter[3], node->output()->is_output};
    supersede(graph, *node, lay_out(graph, add_pointwise(graph, *node, patch), patch, *node));
  }
}

}  // namespace dwell::passes
