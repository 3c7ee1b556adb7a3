// Repeating, picking and cutting along axes.
#include <array>
#include <cmath>

#include "formats/composites.h"
#include "ops/known.h"
#include "ops/rules.h"
#include "ops/shape/concat.h"
#include "ops/shape/gather.h"
#include "ops/shape/pad.h"
#include "ops/shape/reshape.h"

namespace dwell {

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
  Shape along(rank - normalize_axis(axis, rank), 1);
  along[0] = -1;
  return builder.compare(Compare::Kind::equal,
                         builder.unsqueeze(builder.cast(indices, DType::i64), {axis}),
                         builder.reshape(builder.count_to(depth), along));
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

Value* target_of_all_axes(const Builder& builder, Value* x, Value* target, const Shape& axes) {
  require(target->shape == Shape{std::ssize(axes)}, "it needs one scale or size for each axis");
  Value* unchanged = is_float(target->dtype) ? builder.constant(make_tensor<float>({1, 1, 1, 1}))
                                             : builder.add(ShapeOf(), {x});
  Shape picks = {0, 1, 2, 3};
  for (size_t index = 0; index < axes.size(); ++index) {
    picks[normalize_axis(axes[index], picks.size())] = static_cast<int64_t>(picks.size() + index);
  }
  return builder.add(Gather(0), {builder.add(Concat(0), {unchanged, target}), builder.list(picks)});
}

}  // namespace dwell
