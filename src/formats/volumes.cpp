#include "formats/volumes.h"

#include "base/errors.h"
#include "base/limits.h"
#include "formats/composites.h"
#include "formats/integers.h"
#include "ops/known.h"
#include "ops/nn/window.h"
#include "ops/shape/gather.h"

namespace dwell {
namespace {

Value* sizes_of(const Builder& builder, Value* x, int64_t begin, int64_t end) {
  return builder.slice(builder.shape_of(x), 0, begin, end);
}

/// [N, C * D, H, W].
Value* as_planes(const Builder& builder, Value* x) {
  Value* planes = Integers::size_of(builder, x, 1) * Integers::size_of(builder, x, 2);
  return builder.reshape_to(x, {sizes_of(builder, x, 0, 1), planes, sizes_of(builder, x, 3, 5)});
}

/// [N, C, D, H * W], with the first three sizes of `volume` and the last two of x.
Value* as_rows(const Builder& builder, Value* x, Value* volume) {
  Value* pixels = Integers::size_of(builder, x, -2) * Integers::size_of(builder, x, -1);
  return builder.reshape_to(x, {sizes_of(builder, volume, 0, 3), pixels});
}

/// The reverse, with the last two sizes of `like`.
Value* from_rows(const Builder& builder, Value* rows, Value* like) {
  return builder.reshape_to(
      rows, {sizes_of(builder, rows, 0, 3), sizes_of(builder, like, -2, INT32_MAX)});
}

/// Their indices as a column. It is an error if there are none, as for a clip that is too short.
Integers each_plane(const Integers& planes) {
  return planes.checked_against(planes.at_least(1)).indices().column();
}

/// For each plane of the output, the plane that each tap reads. That may be outside the input.
Integers forward_taps(const VolumeConv& op, const Integers& depth, const Integers& offsets) {
  const WindowAxis& axis = op.depth;
  const Padding padding = op.planar.window.padding;
  if (padding == Padding::fixed) {
    const Integers planes =
        (depth + (axis.pad_begin + axis.pad_end - axis.extent() + axis.stride)) / axis.stride;
    return each_plane(planes) * axis.stride + offsets - axis.pad_begin;
  }
  const Integers planes = depth.divided_up(axis.stride);
  const Integers total = ((planes - 1) * axis.stride + axis.extent() - depth).at_least(0);
  const Integers begin = padding == Padding::same_upper ? total / 2 : total.divided_up(2);
  return each_plane(planes) * axis.stride + offsets - begin;
}

Integers transposed_taps(const Builder& builder, const VolumeConv& op, const Integers& depth,
                         const Integers& offsets) {
  const WindowAxis& axis = op.depth;
  const Padding padding = op.planar.window.padding;
  for (const int64_t size : {op.output_padding, op.output_size.value_or(0)}) {
    require(size >= 0 && size <= kLargestSize, "the output's size or padding cannot be ", size);
  }
  const Integers uncropped = (depth - 1) * axis.stride + (axis.extent() + op.output_padding);
  Integers planes = uncropped - (axis.pad_begin + axis.pad_end);
  Integers begin(builder, builder.list({axis.pad_begin}));
  if (op.output_size || padding != Padding::fixed) {
    planes =
        op.output_size ? Integers(builder, builder.list({*op.output_size})) : depth * axis.stride;
    const Integers total = (uncropped - planes).at_least(0);
    begin = padding == Padding::same_upper ? total / 2 : total.divided_up(2);
  }
  // A tap that falls between two planes is sent beyond the last.
  const Integers place = (each_plane(planes) + begin - offsets).if_negative(depth * axis.stride);
  return place / axis.stride + place % axis.stride * depth;
}

Value* add_planar_conv(const Builder& builder, const Conv& op, Value* x, Value* weights,
                       Value* bias) {
  return bias != nullptr ? builder.add(op, {x, weights, bias}) : builder.add(op, {x, weights});
}

/// [N, planes, C, taps, H, W]. Where there is one tap for each plane, that axis is left out.
Value* stack_planes(const Builder& builder, const VolumeConv& op, Value* x) {
  const WindowAxis& axis = op.depth;
  if (axis == WindowAxis() && op.output_padding == 0 && !op.output_size) {
    return builder.transpose(x, {0, 2, 1, 3, 4});
  }
  const Integers depth = Integers::size_of(builder, x, 2);
  const Integers offsets = Integers(builder, builder.list({axis.size})).indices() * axis.dilation;
  const bool is_transposed = op.planar.transposed;
  if (!is_transposed) window_count(axis, op.planar.window.padding, x->shape[2]);
  Value* taps = is_transposed ? transposed_taps(builder, op, depth, offsets)
                              : forward_taps(op, depth, offsets);
  const bool stays_inside =
      !is_transposed && op.planar.window.padding == Padding::fixed && !axis.is_padded();
  Value* stacks =
      stays_inside ? builder.add(Gather(2), {x, taps}) : gather_or_zero(builder, x, 2, taps);
  return builder.transpose(stacks, {0, 2, 1, 3, 4, 5});
}

}  // namespace

// Each plane of the output is an image, whose channels are the planes under the window.
Value* add_volume_conv(const Builder& builder, const VolumeConv& op, Value* x, Value* weights,
                       Value* bias) {
  require(rank_of(*x) == 5 && rank_of(*weights) == 5, "the input and the weights must have rank 5");
  check_window({{op.depth, op.depth}});
  const auto& [rows, columns] = op.planar.window.axes;
  if (!op.planar.transposed && rows == WindowAxis() && columns == WindowAxis()) {
    // A filter along the depth alone needs no copies.
    Conv along_depth = op.planar;
    along_depth.window.axes[0] = op.depth;
    Value* filters = builder.reshape(weights, {0, 0, 0, 1});
    return from_rows(
        builder, add_planar_conv(builder, along_depth, as_rows(builder, x, x), filters, bias), x);
  }
  const auto size = [&](Value* of, int64_t axis) { return Integers::size_of(builder, of, axis); };
  Value* stacks = stack_planes(builder, op, x);
  Value* images = builder.reshape_to(
      stacks,
      {size(x, 0) * size(stacks, 1), size(x, 1) * op.depth.size, sizes_of(builder, x, 3, 5)});
  Value* y = add_planar_conv(builder, op.planar, images,
                             builder.reshape(weights, {0, -1, rows.size, columns.size}), bias);
  y = builder.reshape_to(y, {sizes_of(builder, stacks, 0, 2), sizes_of(builder, y, 1, 4)});
  return builder.transpose(y, {0, 2, 1, 3, 4});
}

Value* add_volume_pool(const Builder& builder, Value* x, const Window& planar,
                       const WindowAxis& depth,
                       const std::function<Value*(Value* image, const Window& window)>& pool) {
  require(rank_of(*x) == 5, "the input must have rank 5");
  Value* planes = pool(as_planes(builder, x), planar);
  return from_rows(builder, pool(as_rows(builder, planes, x), {{depth, {}}, planar.padding}),
                   planes);
}

bool resizes_volume(const Value& x, const Value& target) {
  if (x.rank() != 5 || target.shape != Shape{5}) return false;
  if (target.dtype == DType::f32 && target.constant) {
    const auto scales = target.constant->elements<float>();
    return scales[0] == 1 && scales[1] == 1;
  }
  const std::optional<Shape> sizes = known_integers(target);
  return sizes && (*sizes)[0] == x.shape[0] && (*sizes)[1] == x.shape[1];
}

// The depth goes first, as it then has the fewest pixels when it enlarges.
Value* add_volume_resize(const Builder& builder, const Resize& op, Value* x, Value* target) {
  const auto resize = [&](Value* image, int64_t begin, int64_t end, const Shape& axes) {
    return builder.add(op, {image, target_of_all_axes(builder, image,
                                                      builder.slice(target, 0, begin, end), axes)});
  };
  if (!is_float(target->dtype)) target = builder.cast(target, DType::i64);
  x = from_rows(builder, resize(as_rows(builder, x, x), 2, 3, {2}), x);
  Value* planes = resize(as_planes(builder, x), 3, 5, {2, 3});
  return builder.reshape_to(planes, {sizes_of(builder, x, 0, 3), sizes_of(builder, planes, 2, 4)});
}

}  // namespace dwell
