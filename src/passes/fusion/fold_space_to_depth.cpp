// YOLOX and the early YOLOv5 slice an image into its even and odd rows and columns, and stack those
// as channels. A filter over that stack is a larger one, with a stride, over the image itself.
#include <algorithm>
#include <array>

#include "ops/copy.h"
#include "passes/list.h"
#include "passes/rewrite.h"
#include "passes/weights.h"

namespace dwell::passes {
namespace {

/// From here on the stack copies in whole vectors, and may have Winograd's method.
constexpr int64_t kFewChannels = 4;

/// Every `step`-th row and column of an image, from `first`.
struct Subgrid {
  Value* image;
  std::array<int64_t, 2> first = {0, 0};
  std::array<int64_t, 2> step = {1, 1};
};

Subgrid subgrid_of(Value* piece) {
  Subgrid grid{piece};
  while (made_by<Slice>(grid.image) != nullptr) {
    Value* whole = grid.image->producer->inputs[0];
    const auto ranges = Slice::ranges(*grid.image->producer);
    if (!ranges || !is_whole((*ranges)[0], whole->shape[0]) ||
        !is_whole((*ranges)[1], whole->shape[1])) {
      break;
    }
    for (int axis = 0; axis < 2; ++axis) {
      const SliceRange& range = (*ranges)[2 + axis];
      // With one index, any step is legal, and products of such steps could overflow.
      if (range.step < 1 || range.count < 2) return {piece};
      grid.first[axis] = range.begin + (grid.first[axis] * range.step);
      grid.step[axis] *= range.step;
    }
    grid.image = whole;
  }
  return grid;
}

/// The inputs of a Concat, if together they hold each pixel of one small image once.
std::optional<std::vector<Subgrid>> subgrids_behind(const Value& stack) {
  if (stack.producer == nullptr || !joins_channels(*stack.producer) ||
      !is_static(std::span(stack.shape).subspan(1)) || !is_per_tensor(stack)) {
    return std::nullopt;
  }
  std::vector<Subgrid> grids;
  for (Value* piece : stack.producer->inputs) {
    if (piece->rank() != 4 || piece->quantization != stack.quantization) return std::nullopt;
    grids.push_back(subgrid_of(piece));
  }
  const Value& image = *grids[0].image;
  const auto [down, across] = grids[0].step;
  const auto has_own_place = [&](const Subgrid& grid) {
    return grid.image == &image && grid.step == grids[0].step && grid.first[0] < down &&
           grid.first[1] < across && std::ranges::count(grids, grid.first, &Subgrid::first) == 1;
  };
  const bool matches =
      grids.size() > 1 && std::ssize(grids) == down * across && image.shape[1] < kFewChannels &&
      image.shape[2] == stack.shape[2] * down && image.shape[3] == stack.shape[3] * across &&
      image.quantization == stack.quantization && std::ranges::all_of(grids, has_own_place);
  return matches ? std::optional(std::move(grids)) : std::nullopt;
}

Value* interleave(Graph& graph, const Value& weights, std::span<const Subgrid> grids) {
  const auto [down, across] = grids[0].step;
  const Shape& old = weights.shape;
  const Shape shape = {old[0], old[1] / std::ssize(grids), old[2] * down, old[3] * across};
  Shape order(old[1] * old[2] * old[3]);
  int64_t source = 0;
  for (const Subgrid& grid : grids) {
    for (int64_t channel = 0; channel < shape[1]; ++channel) {
      for (int64_t y = grid.first[0]; y < shape[2]; y += down) {
        for (int64_t x = grid.first[1]; x < shape[3]; x += across) {
          order[(((channel * shape[2]) + y) * shape[3]) + x] = source++;
        }
      }
    }
  }
  const Tensor filters = weights.constant.value().reshaped({old[0], std::ssize(order)});
  return graph.add_constant(take(filters, 1, order).reshaped(shape), weights.quantization);
}

}  // namespace

void fold_space_to_depth(Graph& graph) {
  const auto is_dense = [](const WindowAxis& axis) { return axis.dilation == 1; };
  for (Node* node : graph.snapshot()) {
    const Conv* conv = as_constant_conv(*node);
    if (conv == nullptr || conv->groups != 1 || node->inputs[0]->only_user() == nullptr) continue;
    const auto grids = subgrids_behind(*node->inputs[0]);
    std::optional<WindowAxes> axes = grids ? explicit_window(*node) : std::nullopt;
    if (!grids || !axes || !std::ranges::all_of(*axes, is_dense)) continue;
    for (int index = 0; index < 2; ++index) {
      WindowAxis& axis = (*axes)[index];
      for (int64_t* length : {&axis.size, &axis.stride, &axis.pad_begin, &axis.pad_end}) {
        *length *= grids->front().step[index];
      }
    }
    Conv enlarged = *conv;
    enlarged.window = {.axes = *axes};
    set_op(*node, std::move(enlarged));
    inherit_sources(*node, *node->inputs[0]->producer);
    Graph::set_input(*node, Conv::kWeights,
                     interleave(graph, *node->inputs[Conv::kWeights], *grids));
    Graph::set_input(*node, 0, grids->front().image);
  }
}

}  // namespace dwell::passes
