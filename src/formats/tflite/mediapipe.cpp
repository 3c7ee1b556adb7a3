// MediaPipe's pair of a max pool that tells where each result lay in its window, and the operator
// that puts results back there. Both are arithmetic on strided views, which fast kernels run.
#include <cmath>
#include <cstring>

#include "formats/tflite/translators.h"
#include "ops/nn/resize.h"
#include "ops/nn/window.h"
#include "ops/shape/pad.h"
#include "ops/shape/slice.h"

namespace dwell::tflite {
namespace {

/// A place in a window is stored as a float, a little above the whole number.
constexpr float kPlaceOffset = 0.1F;
constexpr int64_t kLargestWindow = 16;

struct PoolOptions {
  Window window;
  schema::Activation activation;
};

PoolOptions pool_options(const Operation& op) {
  const auto [padding, stride_w, stride_h, width, height, activation] = op.raw_options<6>();
  const Window window =
      window_of(mediapipe_padding(padding), {{{height, stride_h}, {width, stride_w}}});
  check_window(window);
  require<UnsupportedError>(std::max(width, height) <= kLargestWindow, "the window is too large");
  return {window, static_cast<schema::Activation>(activation)};
}

/// Counts the taps ahead of the first that equals the largest, from the last tap back.
Value* place_of_largest(const Builder& builder, Value* x, Value* largest, const Window& window) {
  const auto [rows, columns] = resolve_pads(window, x->shape);
  Pad pad;
  pad.fill = -HUGE_VAL;
  x = builder.add(pad, {x, builder.list({0, 0, rows.pad_begin, columns.pad_begin, 0, 0,
                                         rows.pad_end, columns.pad_end})});
  Value* place = nullptr;
  for (int64_t tap = std::max<int64_t>(rows.size * columns.size - 2, 0); tap >= 0; --tap) {
    const Shape starts = {tap / columns.size, tap % columns.size};
    const Shape ends = {starts[0] + (largest->shape[2] - 1) * rows.stride + 1,
                        starts[1] + (largest->shape[3] - 1) * columns.stride + 1};
    Value* taps =
        builder.add(Slice(), {x, builder.list(starts), builder.list(ends), builder.list({2, 3}),
                              builder.list({rows.stride, columns.stride})});
    Value* misses = builder.compute(
        {{.function = Function::sub, .operand = 1}, {Function::clamp, 0, 1}, {Function::ceil}},
        {largest, taps});
    place =
        place == nullptr
            ? misses
            : builder.combine(Function::mul, builder.apply(Function::affine, place, 1, 1), misses);
  }
  return builder.apply(Function::affine, place, 1, kPlaceOffset);
}

Value* fixed_image(Operation& op, int index) {
  Value* x = op.to_channels_first(op.real(index));
  for (const int axis : {1, 2, 3}) fixed_size(*x, axis);
  return x;
}

}  // namespace

schema::Padding mediapipe_padding(int32_t code) {
  require(code == 1 || code == 2, "the padding code ", code, " is unknown");
  return code == 1 ? schema::Padding::SAME : schema::Padding::VALID;
}

void max_pool_with_argmax(Operation& op) {
  const auto [window, activation] = pool_options(op);
  Pool pooling;
  pooling.window = window;
  Value* x = fixed_image(op, 0);
  Value* largest = op.add(pooling, {x});
  op.set_real(op.to_channels_last(op.activate(largest, activation)));
  op.set_stored(op.to_channels_last(place_of_largest(op.builder(), x, largest, window)), 1);
}

void max_unpool(Operation& op) {
  const auto [window, activation] = pool_options(op);
  require<UnsupportedError>(activation == schema::Activation::NONE,
                            "a fused activation is not supported");
  const auto [rows, columns] = window.axes;
  require<UnsupportedError>(rows.size == rows.stride && columns.size == columns.stride,
                            "a stride other than the window's size is not supported");
  Resize repeat;
  repeat.coordinates = Resize::Coordinates::asymmetric;
  repeat.rounding = Resize::Rounding::floor;
  Value* factors = op.constant(
      make_tensor<float>({1, 1, static_cast<float>(rows.size), static_cast<float>(columns.size)}));
  Value* values = op.add(repeat, {fixed_image(op, 0), factors});
  Value* places = op.add(repeat, {fixed_image(op, 1), factors});

  const int64_t width = values->shape[3];
  Tensor own_places(DType::f32, {1, 1, values->shape[2], width});
  for (int64_t index = 0; float& place : own_places.elements<float>()) {
    place = static_cast<float>(index / width % rows.size * columns.size + index % columns.size);
    ++index;
  }
  const Program keep_if_equal = {{Function::floor},
                                 {.function = Function::sub, .operand = 1},
                                 {Function::abs},
                                 {Function::hard_sigmoid, -1, 1},
                                 {.function = Function::mul, .operand = 2}};
  op.set_real(op.to_channels_last(
      op.builder().compute(keep_if_equal, {places, op.constant(own_places), values})));
}

}  // namespace dwell::tflite
