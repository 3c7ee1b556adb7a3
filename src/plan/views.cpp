#include "plan/views.h"

#include <algorithm>
#include <utility>

#include "ops/known.h"
#include "ops/shape/concat.h"
#include "ops/shape/gather.h"
#include "ops/shape/reshape.h"
#include "ops/shape/slice.h"
#include "plan/pitches.h"

namespace dwell {
namespace {

/// A Gather's indices, if they are constant, in range and rise in equal steps.
std::optional<SliceRange> index_run(const Node& node, int axis) {
  const std::optional<Shape> indices = known_indices(*node.inputs[1], node.inputs[0]->shape[axis]);
  if (!indices || indices->empty()) return std::nullopt;
  const SliceRange run{.begin = indices->front(),
                       .count = std::ssize(*indices),
                       .step = indices->size() > 1 ? (*indices)[1] - indices->front() : 1};
  const auto breaks_run = [&](int64_t a, int64_t b) { return b - a != run.step; };
  if (run.step <= 0 || std::ranges::adjacent_find(*indices, breaks_run) != indices->end()) {
    return std::nullopt;
  }
  return run;
}

/// What a Slice or a Gather takes of each axis, if it never steps backwards.
std::optional<std::vector<SliceRange>> forward_ranges(const Node& node) {
  if (node.as<Slice>() != nullptr) {
    auto ranges = Slice::ranges(node);
    const auto is_backward = [](const SliceRange& range) {
      return range.step < 0 && range.count > 1;
    };
    return ranges && std::ranges::none_of(*ranges, is_backward) ? ranges : std::nullopt;
  }
  const auto* gather = node.as<Gather>();
  if (gather == nullptr) return std::nullopt;
  const Shape& shape = node.inputs[0]->shape;
  const int axis = normalize_axis(gather->axis, shape.size());
  const std::optional<SliceRange> run = index_run(node, axis);
  if (!run) return std::nullopt;
  std::vector<SliceRange> ranges;
  for (const int64_t size : shape) ranges.push_back({.count = size});
  ranges[axis] = *run;
  return ranges;
}

std::optional<Descriptor> selection_of(const Node& node, const Descriptor& input) {
  const std::vector<SliceRange> ranges = forward_ranges(node).value_or(std::vector<SliceRange>());
  std::optional<Descriptor> result = input;
  for (int axis = 0; axis < std::ssize(ranges) && result; ++axis) {
    result = sliced(*std::move(result), axis, ranges[axis]);
  }
  // A Gather gives the axis the shape of its indices.
  const Shape& shape = node.output()->shape;
  return result && result->shape != shape ? reshaped(*result, shape) : result;
}

std::optional<std::vector<Descriptor>> pieces_of(const Node& node, const Concat& concat,
                                                 const Descriptor& result) {
  const int axis = normalize_axis(concat.axis, result.shape.size());
  std::vector<Descriptor> pieces;
  int64_t begin = 0;
  for (const Value* input : node.inputs) {
    auto piece = sliced(result, axis, {.begin = begin, .count = input->shape[axis]});
    if (!piece) return std::nullopt;
    pieces.push_back(*std::move(piece));
    begin += input->shape[axis];
  }
  return pieces;
}

}  // namespace

bool is_empty(const Node& node) {
  return std::ranges::all_of(node.outputs,
                             [](const Value* output) { return element_count(output->shape) == 0; });
}

bool is_view(const Node& node) {
  return is_rearrangement(node) || node.as<Expand>() != nullptr || forward_ranges(node);
}

bool has_parts(const Node& node) { return is_rearrangement(node) || node.as<Concat>() != nullptr; }

std::optional<Descriptor> view_of(const Node& node, const Descriptor& input) {
  if (const auto* transpose = node.as<Transpose>()) return transposed(input, transpose->order);
  if (node.as<Reshape>() != nullptr) return reshaped(input, node.output()->shape);
  if (node.as<Expand>() != nullptr) return expanded(input, node.output()->shape);
  return selection_of(node, input);
}

Layout viewable_layout(const Node& node) {
  // Only blocks stand in the way of the others, and channels-last is the nearest to them.
  return node.as<Reshape>() != nullptr ? Layout::planar : Layout::channels_last;
}

Descriptor view_or_reorder(const Node& node, const Descriptor& input) {
  if (auto view = view_of(node, input)) return *std::move(view);
  return view_or_reorder(node, Descriptor::dense(input.dtype, input.shape, viewable_layout(node)));
}

std::optional<std::vector<Descriptor>> parts_of(const Node& node, const Descriptor& result) {
  if (const auto* concat = node.as<Concat>()) return pieces_of(node, *concat, result);
  const auto* transpose = node.as<Transpose>();
  auto whole = transpose != nullptr ? transposed(result, inverse(transpose->order))
                                    : reshaped(result, node.inputs[0]->shape);
  if (!whole) return std::nullopt;
  return std::vector{*std::move(whole)};
}

}  // namespace dwell
