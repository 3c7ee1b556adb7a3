// Operators on the rows and columns of an image, other than convolutions.
#include "formats/composites.h"
#include "formats/tflite/translators.h"
#include "ops/math/cast.h"
#include "ops/nn/resize.h"
#include "ops/shape/concat.h"
#include "ops/shape/gather.h"
#include "ops/shape/reshape.h"

namespace dwell::tflite {
namespace {

template <class Options>
Resize::Coordinates coordinates_of(const Options& options, Resize::Coordinates half_pixel) {
  require(!options.align_corners() || !options.half_pixel_centers(),
          "align_corners and half_pixel_centers exclude each other");
  if (options.align_corners()) return Resize::Coordinates::align_corners;
  return options.half_pixel_centers() ? half_pixel : Resize::Coordinates::asymmetric;
}

void add_resize(Operation& op, Resize resize) {
  resize.multiplies = true;
  Value* x = op.to_channels_first(op.real_at_output_scale(0));
  Value* leading = op.add(Gather(0), {op.add(ShapeOf(), {op.stored(0)}), op.constant(Shape{0, 3})});
  Value* sizes = op.add(Concat(0), {leading, op.add(Cast(DType::i64), {op.stored(1)})});
  op.set_real(op.to_channels_last(op.add(resize, {x, sizes})));
}

/// Exchanges blocks of pixels and channels with one of the two composites that do so.
void move_blocks(Operation& op, decltype(add_depth_to_space) move, int64_t block) {
  Value* x = op.to_channels_first(op.stored(0));
  op.set_stored(op.to_channels_last(move(op.builder(), x, block, /*blocks_first=*/true)));
}

}  // namespace

Window window_of(schema::Padding padding, const WindowAxes& axes) {
  require(padding == schema::Padding::SAME || padding == schema::Padding::VALID,
          "the padding code ", static_cast<int>(padding), " is unknown");
  return {axes, padding == schema::Padding::SAME ? Padding::same_upper : Padding::fixed};
}

Translator pool(Pool::Kind kind) {
  return [kind](Operation& op) {
    const auto& options = op.options<schema::Pool2DOptions>();
    Pool pooling;
    pooling.kind = kind;
    pooling.window = window_of(options.padding(), {{{options.filter_h(), options.stride_h()},
                                                    {options.filter_w(), options.stride_w()}}});
    Value* y = op.add(pooling, {op.to_channels_first(op.real_at_output_scale(0))});
    op.set_real(op.to_channels_last(op.activate(y, options.activation())));
  };
}

void resize_bilinear(Operation& op) {
  Resize resize;
  resize.filter = Resize::Filter::linear;
  resize.coordinates =
      coordinates_of(op.options<schema::ResizeBilinearOptions>(), Resize::Coordinates::half_pixel);
  add_resize(op, resize);
}

void resize_nearest(Operation& op) {
  const auto& options = op.options<schema::ResizeNearestNeighborOptions>();
  Resize resize;
  resize.coordinates = coordinates_of(options, Resize::Coordinates::half_pixel_unshifted);
  resize.rounding = options.align_corners() ? Resize::Rounding::half_away : Resize::Rounding::floor;
  add_resize(op, resize);
}

void depth_to_space(Operation& op) {
  move_blocks(op, add_depth_to_space, op.options<schema::DepthToSpaceOptions>().block_size());
}

void space_to_depth(Operation& op) {
  move_blocks(op, add_space_to_depth, op.options<schema::SpaceToDepthOptions>().block_size());
}

}  // namespace dwell::tflite
