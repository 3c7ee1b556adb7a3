#include "formats/deformable_conv.h"

#include "base/errors.h"
#include "ops/nn/conv.h"
#include "ops/nn/sampling.h"
#include "ops/rules.h"
#include "ops/shape/gather.h"

namespace dwell {
namespace {

/// Where each tap reads, as a GridSample's grid: [images * offset groups, taps * rows, columns, 2].
Value* deformed_grid(const Builder& builder, const WindowAxes& window, Value* offsets) {
  const auto& [rows, columns] = window;
  const int64_t count = rows.size * columns.size;
  // A tensor counts against the memory limit. Weights that are fed can declare any size.
  Tensor taps(DType::f32, {count, 1, 1, 2});
  auto next = taps.elements<float>().begin();
  for (int64_t row = 0; row < rows.size; ++row) {
    for (int64_t column = 0; column < columns.size; ++column) {
      *next++ = static_cast<float>(row * rows.dilation - rows.pad_begin);
      *next++ = static_cast<float>(column * columns.dilation - columns.pad_begin);
    }
  }
  Value* sizes = builder.slice(builder.shape_of(offsets), 0, 2, 4);
  Value* places = builder.transpose(
      builder.reshape_to(offsets, {builder.list({-1, count, 2}), sizes}), {0, 1, 3, 4, 2});
  const auto starts = [&](int64_t axis, const Shape& strides) {
    return builder.cast(
        builder.combine(Function::mul, builder.positions(places, axis), builder.list(strides)),
        DType::f32);
  };
  for (Value* term :
       {builder.constant(taps), starts(2, {rows.stride, 0}), starts(3, {0, columns.stride})}) {
    places = builder.combine(Function::add, places, term);
  }
  // A grid lists the column first.
  places = builder.add(Gather(-1), {places, builder.list({1, 0})});
  return builder.reshape_to(places, {builder.size_along(places, 0), builder.list({-1}),
                                     builder.size_along(places, 3), builder.list({2})});
}

/// 1 for each point of the grid that lies in x and otherwise 0, shaped to multiply the samples.
Value* inside_image(const Builder& builder, Value* grid, Value* x) {
  Value* sizes =
      builder.cast(builder.add(Gather(0), {builder.shape_of(x), builder.list({3, 2})}), DType::f32);
  Value* is_inside = builder.combine(
      Function::min, builder.compare(Compare::Kind::greater_equal, grid, builder.scalar(0)),
      builder.compare(Compare::Kind::less, grid, sizes));
  return builder.unsqueeze(builder.reduce(Reduce::Kind::min, builder.cast(is_inside, DType::f32),
                                          {3}, /*keep_dims=*/false),
                           {1});
}

}  // namespace

Value* add_deformable_conv(const Builder& builder, const DeformableConv& op,
                           const DeformableConv::Inputs& inputs) {
  Value* x = inputs.x;
  Value* offsets = inputs.offsets;
  check_window(op.window);
  const int64_t count = op.window.axes[0].size * op.window.axes[1].size;
  require(rank_of(*x) == 4, "the input must have rank 4");
  require(rank_of(*offsets) == 4 &&
              may_equal(offsets->shape[1], element_count(Shape{op.offset_groups, count, 2})),
          "the offsets need two channels for each tap of each group");
  require<UnsupportedError>(
      op.window.padding == Padding::fixed || is_static(std::span(x->shape).last(2)),
      "automatic padding needs a fixed height and width");

  Value* grid = deformed_grid(builder, resolve_pads(op.window, x->shape), offsets);
  const auto sizes = [&](Value* of, int64_t begin) {
    return builder.slice(builder.shape_of(of), 0, begin, begin + 2);
  };
  const auto in_groups = [&](Value* image, Value* pixels) {
    return builder.reshape_to(image, {builder.size_along(grid, 0), builder.list({-1}), pixels});
  };
  GridSample sample;
  sample.in_pixels = true;
  if (!op.blends_with_padding) sample.outside = Pad::Mode::edge;
  Value* taps = builder.add(sample, {in_groups(x, sizes(x, 2)), grid});
  if (!op.blends_with_padding)
    taps = builder.combine(Function::mul, taps, inside_image(builder, grid, x));
  if (inputs.mask != nullptr)
    taps = builder.combine(Function::mul, taps, in_groups(inputs.mask, sizes(grid, 1)));
  Value* channels = builder.combine(Function::mul, builder.size_along(x, 1), builder.list({count}));
  taps = builder.reshape_to(taps, {builder.size_along(x, 0), channels, sizes(offsets, 2)});

  Conv mix;
  mix.groups = op.groups;
  std::vector<Value*> operands = {taps, builder.reshape(inputs.weights, {0, -1, 1, 1})};
  if (inputs.bias != nullptr) operands.push_back(inputs.bias);
  return builder.add(std::move(mix), std::move(operands));
}

}  // namespace dwell
