// Convolution and pooling.
#include "harness.h"
#include "ops/nn/conv.h"
#include "ops/nn/pool.h"

namespace dwell::test {
namespace {

Conv conv(WindowAxis axis = {}, Padding padding = Padding::fixed) {
  Conv op;
  op.window = along_row(axis, padding);
  return op;
}

Conv transposed(WindowAxis axis, Padding padding = Padding::fixed) {
  Conv op = conv(axis, padding);
  op.transposed = true;
  return op;
}

Pool pool(Pool::Kind kind, WindowAxis axis, Padding padding = Padding::fixed) {
  Pool op;
  op.kind = kind;
  op.window = along_row(axis, padding);
  return op;
}

TEST(Conv, SlidesANonSquareWindowOverPadding) {
  Conv op;
  op.window.axes = {WindowAxis{.size = 2, .pad_begin = 1}, WindowAxis{.size = 3}};
  const Tensor weights = f32({1, 1, 2, 3}, {1, 0, 0, 0, 0, 10});
  EXPECT_TRUE(matches(run(op, {counting({1, 1, 2, 4}), weights, f32({1}, {0.5})}),
                      f32({1, 1, 2, 2}, {20.5, 30.5, 60.5, 71.5})));
}

TEST(Conv, KeepsGroupsAndImagesApart) {
  Conv op;
  op.groups = 2;
  const Tensor weights = f32({4, 2, 1, 1}, {1, 10, 2, 20, 1, 10, 2, 20});
  EXPECT_TRUE(matches(run(op, {counting({2, 4, 1, 1}), weights}),
                      f32({2, 4, 1, 1}, {10, 20, 32, 64, 54, 108, 76, 152})));
}

TEST(Conv, SamePaddingCountsTheDilation) {
  const std::vector inputs = {row({1, 2, 3, 4}), row({1, 10})};
  const WindowAxis axis = {.size = 2, .dilation = 3};
  EXPECT_TRUE(matches(run(conv(axis, Padding::same_upper), inputs), row({30, 41, 2, 3})));
  EXPECT_TRUE(matches(run(conv(axis, Padding::same_lower), inputs), row({20, 30, 41, 2})));
}

TEST(Conv, SameUpperPutsTheOddPixelLast) {
  const Conv op = conv({.size = 3, .stride = 2}, Padding::same_upper);
  EXPECT_TRUE(matches(run(op, {row({1, 2, 3, 4}), row({1, 10, 100})}), row({321, 43})));
}

TEST(Conv, AccumulatesInDouble) {
  EXPECT_TRUE(matches(run(conv({.size = 3}), {row({1e8, 1, -1e8}), row({1, 1, 1})}), row({1})));
}

TEST(Conv, TransposedPadsCropTheOutput) {
  const std::vector inputs = {row({1, 2}), row({1, 10, 100})};
  const WindowAxis axis = {.size = 3, .stride = 2};
  EXPECT_TRUE(matches(run(transposed(axis), inputs), row({1, 10, 102, 20, 200})));
  EXPECT_TRUE(matches(run(transposed(axis, Padding::same_upper), inputs), row({1, 10, 102, 20})));
  EXPECT_TRUE(matches(run(transposed(axis, Padding::same_lower), inputs), row({10, 102, 20, 200})));

  Conv op = transposed({.size = 3, .stride = 2, .pad_begin = 2});
  op.output_padding = {0, 1};
  EXPECT_TRUE(matches(run(op, inputs), row({102, 20, 200, 0})));
}

TEST(Conv, TransposedOutputSizeOverridesThePads) {
  const std::vector inputs = {row({1, 2}), row({1, 10, 100})};
  Conv op = transposed({.size = 3, .stride = 2, .pad_end = 3});
  op.output_size = {1, 4};
  EXPECT_TRUE(matches(run(op, inputs), row({10, 102, 20, 200})));
  op.output_size = {1, 6};
  EXPECT_TRUE(matches(run(op, inputs), row({1, 10, 102, 20, 200, 0})));
}

TEST(Conv, JoinsPiecesAndRunsTheEpilogue) {
  Conv op;
  op.pieces = {3};
  op.epilogue = {{.function = Function::add, .operand = 4}, {Function::clamp, 0, 100}};
  const std::vector inputs = {row({1, 2}), f32({1, 2, 1, 1}, {1, 10}), f32({1}, {5}), row({3, 4}),
                              row({-40, 1})};
  EXPECT_TRUE(matches(run(op, inputs), row({0, 48})));
}

TEST(Conv, EightBitsPadWithTheZeroPointAndRoundToEven) {
  Builder b;
  Value* x = quantized(b.constant(u8({1, 1, 1, 3}, {11, 12, 13})), 0.5, 10);
  Value* weights = b.constant(u8({2, 1, 1, 2}, {4, 4, 0, 0}));
  weights->quantization = Quantization{{1, 2}, {3, 7}};
  Conv op = conv({.size = 2, .pad_begin = 1});
  op.epilogue = {{Function::clamp, 70, 255}};
  // The sums are 1, 3, 5 at a scale of 1/2, and -6, -20, -34 at a scale of 1.
  Value* y = b.node(op, {x, weights, b.constant(make_tensor<int32_t>({0, 1}))});
  EXPECT_TRUE(
      matches(result_of(b, quantized(y, 1, 101)), u8({1, 2, 1, 3}, {101, 103, 103, 95, 81, 70})));
}

TEST(Conv, TakesAnEmptyBatch) {
  EXPECT_EQ(run(conv(), {counting({0, 1, 2, 2}), row({1})}).shape(), (Shape{0, 1, 2, 2}));
}

TEST(Conv, RefusesWhatDoesNotFit) {
  const Tensor x = row({1, 2});
  const Tensor one = row({1});
  EXPECT_REFUSED(run(conv(), {x}), ModelError, "input 1 is missing");
  EXPECT_REFUSED(run(conv(), {counting({2}), one}), ModelError, "rank 4");
  EXPECT_REFUSED(run(conv({.stride = 0}), {x, one}), ModelError, "stride is 0");
  EXPECT_REFUSED(run(conv({.size = 3}), {x, row({1, 1, 1})}), ModelError, "larger than");
  EXPECT_REFUSED(run(conv({.size = 2}), {x, one}), ModelError, "do not fit the window");
  EXPECT_REFUSED(run(conv(), {counting({1, 3, 1, 1}), one}), ModelError, "3 input channels");
  EXPECT_REFUSED(run(conv(), {x, one, counting({2})}), ModelError, "bias has 2");
  EXPECT_REFUSED(run(conv(), {x, u8({1, 1, 1, 1}, {1})}), UnsupportedError, "uint8");

  Conv op;
  op.epilogue = {{.function = Function::add, .operand = 3}};
  EXPECT_REFUSED(run(op, {x, one}), ModelError, "operand 3");
  EXPECT_REFUSED(run(op, {x, one, counting({1}), counting({2, 2})}), ModelError, "broadcast");
  op.groups = 0;
  EXPECT_REFUSED(run(op, {x, one}), ModelError, "one group");
}

TEST(Pool, CeilModeDropsAWindowThatStartsInThePadding) {
  Pool op = pool(Pool::Kind::max, {.size = 3, .stride = 3, .pad_begin = 1, .pad_end = 1});
  op.ceil_mode = true;
  EXPECT_TRUE(matches(run(op, {row({-2, -1})}), row({-1})));
}

TEST(Pool, AverageNeverCountsTheOverhang) {
  Pool op = pool(Pool::Kind::average, {.size = 3, .stride = 2});
  op.ceil_mode = true;
  op.count_padding = true;
  EXPECT_TRUE(matches(run(op, {row({1, 2, 3, 4})}), row({2, 3.5})));
}

TEST(Pool, AverageCountsPaddingOnlyIfAsked) {
  Pool op = pool(Pool::Kind::average, {.size = 3, .stride = 2}, Padding::same_upper);
  EXPECT_TRUE(matches(run(op, {row({1, 2, 3, 6})}), row({2, 4.5})));
  op.count_padding = true;
  EXPECT_TRUE(matches(run(op, {row({1, 2, 3, 6})}), row({2, 3})));
}

TEST(Pool, MaxTakesPlainIntegersAndDilation) {
  Pool op;
  op.window.axes = {WindowAxis{.size = 2}, WindowAxis{.size = 2, .dilation = 2}};
  const Tensor x = make_tensor<int8_t>({1, 1, 2, 3}, {-5, 9, -4, -3, 9, -6});
  EXPECT_TRUE(matches(run(op, {x}), make_tensor<int8_t>({1, 1, 1, 1}, {-3})));
}

TEST(Pool, EightBitAverageRoundsToEven) {
  Builder b;
  Value* x = quantized(b.constant(u8({1, 1, 1, 4}, {10, 11, 12, 13})), 1, 10);
  Value* y = quantized(b.node(pool(Pool::Kind::average, {.size = 2}), {x}), 1, 1);
  EXPECT_TRUE(matches(result_of(b, y), u8({1, 1, 1, 3}, {1, 3, 3})));
}

}  // namespace
}  // namespace dwell::test
