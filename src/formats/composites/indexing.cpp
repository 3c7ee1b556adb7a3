// Repeating, picking and cutting along axes.
#include <array>
#include <cmath>
#include <numeric>

#include "formats/composites.h"
#include "formats/integers.h"
#include "ops/known.h"
#include "ops/rules.h"
#include "ops/shape/concat.h"
#include "ops/shape/gather.h"
#include "ops/shape/pad.h"
#include "ops/shape/reshape.h"
#include "ops/shape/slice.h"

namespace dwell {

// Each axis that repeats gets a new one ahead of it, which is expanded and merged with it.
Value* add_tile(const Builder& builder, Value* x, Value* repeats) {
  repeats = builder.cast(repeats, DType::i64);
  require(std::ranges::equal(repeats->shape, Shape{rank_of(*x)}, may_equal),
          "it needs one count for each axis");
  Shape new_axes;
  std::vector<Value*> counts;
  std::vector<Value*> sizes;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    Value* count = builder.add(Gather(0), {repeats, builder.list({axis})});
    sizes.push_back(builder.size_along(x, axis));
    if (known_integers(*count) != Shape{1}) {
      new_axes.push_back(std::ssize(counts));
      counts.push_back(count);
      sizes.back() = builder.combine(Function::mul, sizes.back(), count);
    }
    counts.push_back(builder.list({1}));
  }
  if (new_axes.empty()) return x;
  Value* copies =
      builder.move(Expand(), {builder.unsqueeze(x, new_axes), builder.add(Concat(0), counts)});
  return builder.reshape_to(copies, sizes);
}

Value* add_gather(const Builder& builder, Value* x, Value* indices, int64_t axis,
                  int64_t batch_axes) {
  if (batch_axes < 0) batch_axes += rank_of(*indices);
  if (batch_axes == 0) return builder.add(Gather(axis), {x, indices});
  require<UnsupportedError>(batch_axes == normalize_axis(axis, rank_of(*x)),
                            "an axis that does not follow the batch axes is not supported");
  return builder.add(GatherND(batch_axes), {x, builder.unsqueeze(indices, {-1})});
}

Value* add_one_hot(const Builder& builder, Value* indices, Value* depth, int64_t axis) {
  const int rank = rank_of(*indices) + 1;
  const int from_axis = rank - normalize_axis(axis, rank);
  return builder.compare(Compare::Kind::equal,
                         builder.unsqueeze(builder.cast(indices, DType::i64), {axis}),
                         builder.along_first_axis(builder.count_to(depth), from_axis));
}

Value* add_constant_pad(const Builder& builder, Value* x, Value* pads, Value* fill) {
  constexpr double kFirstRoundedInteger = 0x1p53;
  fill = builder.reshape(builder.precompute(fill), {});
  Pad op;
  if (fill->constant) {
    op.fill = to_vector<double>(*fill->constant)[0];
    if (is_float(fill->dtype) || std::abs(op.fill) < kFirstRoundedInteger) {
      return builder.move(op, {x, pads});
    }
  }
  Value* ones = builder.fill_like(x, builder.cast(builder.scalar(1), DType::boolean));
  return builder.where(builder.add(Pad(), {ones, pads}), builder.add(Pad(), {x, pads}), fill);
}

std::vector<Value*> add_split(const Builder& builder, Value* x, int axis, const Shape& sizes) {
  std::vector<Value*> pieces;
  int64_t begin = 0;
  for (const int64_t size : sizes) {
    const int64_t end = begin + element_count(std::array{size});
    pieces.push_back(builder.slice(x, axis, begin, end));
    begin = end;
  }
  require(is_free(x->shape[axis]) || x->shape[axis] == begin, "the sizes ", to_string(sizes),
          " do not add up to ", x->shape[axis]);
  return pieces;
}

std::vector<Value*> add_split(const Builder& builder, Value* x, int axis, Value* sizes,
                              int64_t count) {
  require(sizes->shape == Shape{count} && !is_float(sizes->dtype),
          "it needs one size for each output");
  const Integers given(builder, sizes);
  const Integers whole = Integers::size_of(builder, x, axis);
  const auto sum = [&](Value* list) {
    return Integers(builder, builder.reduce(Reduce::Kind::sum, list, {0}));
  };
  const Integers rest = whole - sum(given.at_least(0));
  // One by one, so that the sizes that are known stay so.
  std::vector<Value*> each;
  each.reserve(count);
  for (int64_t index = 0; index < count; ++index) each.push_back(given[index].if_negative(rest));
  Value* all = builder.add(Concat(0), each);
  const std::optional<Shape> known = known_integers(*all);
  if (known && is_static(*known) && !is_free(x->shape[axis])) {
    return add_split(builder, x, axis, *known);
  }
  std::vector<Value*> pieces;
  Integers begin(builder, builder.list({0}));
  for (Value* size : each) {
    Integers end = begin + Integers(builder, size);
    if (std::ssize(pieces) == count - 1) end = end.checked_against(whole);
    pieces.push_back(builder.move(Slice(), {x, begin, end, builder.list({axis})}));
    begin = end;
  }
  return pieces;
}

std::vector<Value*> add_even_split(const Builder& builder, Value* x, int axis, int64_t count) {
  if (!is_free(x->shape[axis]))
    return add_split(builder, x, axis, Shape(count, x->shape[axis] / count));
  Value* each = Integers::size_of(builder, x, axis) / count;
  return add_split(builder, x, axis, builder.add(Expand(), {each, builder.list({count})}), count);
}

Value* gather_or_zero(const Builder& builder, Value* x, int axis, Value* indices) {
  const Integers size = Integers::size_of(builder, x, axis);
  Shape pads(2 * x->shape.size());
  pads[x->rank() + axis] = 1;
  return builder.add(Gather(axis), {builder.add(Pad(), {x, builder.list(pads)}),
                                    Integers(builder, indices).if_negative(size).at_most(size)});
}

Value* add_adaptive_pool(const Builder& builder, Reduce::Kind kind, Value* x, int axis,
                         Value* bins) {
  const Integers size = Integers::size_of(builder, x, axis);
  const Integers count(builder, bins);
  const Integers bin = count.indices().column();
  const Integers begin = bin * size / count;
  const Integers length = ((bin + 1) * size).divided_up(count) - begin;
  const Integers steps = (size.divided_up(count) + (size % count).at_most(1)).indices();
  // A bin that is shorter than the longest repeats its last element, or else adds zeros.
  if (kind == Reduce::Kind::max) {
    Value* taps = builder.add(Gather(axis), {x, begin + steps.at_most(length - 1)});
    return builder.reduce(kind, taps, {axis + 1}, /*keep_dims=*/false);
  }
  Value* taps = gather_or_zero(builder, x, axis, begin + steps + steps / length * size);
  return builder.combine(
      Function::div, builder.reduce(Reduce::Kind::sum, taps, {axis + 1}, /*keep_dims=*/false),
      builder.cast(builder.along_first_axis(length, x->rank() - axis), x->dtype));
}

Value* target_of_all_axes(const Builder& builder, Value* x, Value* target, const Shape& axes) {
  require(target->shape == Shape{std::ssize(axes)}, "it needs one scale or size for each axis");
  Shape picks(rank_of(*x));
  std::iota(picks.begin(), picks.end(), 0);
  Value* unchanged = is_float(target->dtype)
                         ? builder.constant(make_tensor(std::vector(picks.size(), 1.F)))
                         : builder.add(ShapeOf(), {x});
  for (size_t index = 0; index < axes.size(); ++index) {
    picks[normalize_axis(axes[index], picks.size())] = static_cast<int64_t>(picks.size() + index);
  }
  return builder.add(Gather(0), {builder.add(Concat(0), {unchanged, target}), builder.list(picks)});
}

}  // namespace dwell
