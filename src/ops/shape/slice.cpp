#include "ops/shape/slice.h"

#include <array>
#include <numeric>

#include "graph/tensors.h"
#include "ops/copy.h"
#include "ops/rules.h"

namespace dwell {
namespace {

std::optional<SliceRange> range_of(int64_t size, int64_t start, int64_t end, int64_t step) {
  require(step != 0, "a step cannot be 0");
  // Files say "to the end" with the largest 32-bit or 64-bit integer.
  const bool to_the_end = end == size || (is_free(size) && end >= INT32_MAX);
  if (start == 0 && step == 1 && to_the_end) return SliceRange{.count = size};
  if (!is_static(std::array{size, start, end, step})) return std::nullopt;
  if (size == 0) return SliceRange{};
  if (start < 0) start += size;
  if (end < 0) end += size;
  step = std::clamp(step, -size, size);
  const int64_t last = step > 0 ? size : size - 1;
  start = std::clamp<int64_t>(start, 0, last);
  end = std::clamp<int64_t>(end, step > 0 ? 0 : -1, last);
  const int64_t distance = step > 0 ? end - start : start - end;
  if (distance <= 0) return SliceRange{};
  const int64_t count = ceil_div(distance, std::abs(step));
  return SliceRange{start, count, count == 1 ? 1 : step};
}

/// For each axis of x, its range if that is known.
std::vector<std::optional<SliceRange>> known_ranges(const Node& node) {
  const Shape& shape = node.input(0)->shape;
  std::vector<std::optional<SliceRange>> ranges(shape.size());
  const auto starts = integer_list(*node.input(1), "the starts");
  const auto ends = integer_list(*node.input(2), "the ends");
  if (!starts || !ends) return ranges;
  const size_t count = starts->size();
  Shape first_axes(count);
  std::iota(first_axes.begin(), first_axes.end(), 0);
  const auto axes =
      node.input(3) != nullptr ? integer_list(*node.input(3), "the axes") : first_axes;
  const auto steps =
      node.input(4) != nullptr ? integer_list(*node.input(4), "the steps") : Shape(count, 1);
  if (!axes || !steps || !is_static(*axes)) return ranges;
  require(ends->size() == count && axes->size() == count && steps->size() == count,
          "the starts, ends, axes and steps differ in length");

  for (size_t axis = 0; axis < shape.size(); ++axis)
    ranges[axis] = SliceRange{.count = shape[axis]};
  std::vector<bool> seen(shape.size());
  for (size_t index = 0; index < count; ++index) {
    const int axis = normalize_axis((*axes)[index], shape.size());
    require(!seen[axis], "axis ", axis, " is listed twice");
    seen[axis] = true;
    ranges[axis] = range_of(shape[axis], (*starts)[index], (*ends)[index], (*steps)[index]);
  }
  return ranges;
}

}  // namespace

std::optional<std::vector<SliceRange>> Slice::ranges(const Node& node) {
  if (!node.input(0)->has_shape) return std::nullopt;
  std::vector<SliceRange> result;
  for (const auto& range : known_ranges(node)) {
    if (!range) return std::nullopt;
    result.push_back(*range);
  }
  return result;
}

std::string Slice::describe() const { return {}; }

void Slice::infer(const Node& node) const {
  check_inputs(node, 3, 2);
  const Value& x = *node.input(0);
  if (!x.has_shape) {
    set_output(node, x.dtype, std::nullopt);
    return;
  }
  Shape shape;
  for (const auto& range : known_ranges(node))
    shape.push_back(range ? range->count : new_free_size());
  set_output(node, x.dtype, std::move(shape));
  move_elements(node);
}

std::vector<Tensor> Slice::evaluate(const Node& node, std::span<const Tensor> inputs) const {
  const auto known = ranges(node);
  if (!known) fail<UnsupportedError>("the bounds depend on the values of an input");
  Shape pitches = dense_pitches(inputs[0].shape());
  int64_t offset = 0;
  for (size_t axis = 0; axis < pitches.size(); ++axis) {
    offset += (*known)[axis].begin * pitches[axis];
    pitches[axis] *= (*known)[axis].step;
  }
  return {copy_strided(inputs[0], node.output()->shape, pitches, offset)};
}

}  // namespace dwell
