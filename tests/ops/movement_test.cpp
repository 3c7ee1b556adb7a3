// Operators that move, pick or resample elements.
#include "harness.h"
#include "ops/nn/resize.h"
#include "ops/shape/concat.h"
#include "ops/shape/gather.h"
#include "ops/shape/pad.h"
#include "ops/shape/reshape.h"
#include "ops/shape/slice.h"

namespace dwell::test {
namespace {

using Rule = Reshape::Rule;

Shape reshaped(Shape from, const Shape& to, Rule rule = Rule::target) {
  return run(Reshape(rule), {counting(std::move(from)), list(to)}).shape();
}

Shape reshaped(Rule rule, Shape from, Shape axes) {
  return run(Reshape(rule, std::move(axes)), {counting(std::move(from))}).shape();
}

Shape sliced(int64_t start, int64_t end, int64_t step) {
  return to_vector<int64_t>(
      run(Slice(), {counting({5}), list({start}), list({end}), list({0}), list({step})}));
}

Shape padded(Pad::Mode mode, const Shape& pads) {
  Pad op;
  op.mode = mode;
  op.fill = 9;
  return to_vector<int64_t>(run(op, {u8({3}, {1, 2, 3}), list(pads)}));
}

Resize linear(Resize::Coordinates coordinates = Resize::Coordinates::half_pixel) {
  Resize op;
  op.filter = Resize::Filter::linear;
  op.coordinates = coordinates;
  return op;
}

Tensor by_scale(const Resize& op, int64_t width, float scale) {
  return run(op, {counting({1, 1, 1, width}), f32({4}, {1, 1, 1, scale})});
}

Tensor to_size(const Resize& op, int64_t width, int64_t size) {
  return run(op, {counting({1, 1, 1, width}), list({1, 1, 1, size})});
}

TEST(Reshape, FollowsEachRule) {
  EXPECT_EQ(reshaped({2, 3, 4}, {0, -1, 2}), (Shape{2, 6, 2}));
  EXPECT_EQ(reshaped({0, 3, 4}, {0, -1}), (Shape{0, 12}));
  EXPECT_EQ(reshaped({0, 3}, {-1, 2}), (Shape{0, 2}));
  EXPECT_EQ(reshaped({0, 3}, {3, 0}, Rule::exact_target), (Shape{3, 0}));
  EXPECT_EQ(reshaped(Rule::squeeze, {1, 3, 1}, {}), (Shape{3}));
  EXPECT_EQ(reshaped(Rule::squeeze, {1, 3, 1}, {-1}), (Shape{1, 3}));
  EXPECT_EQ(reshaped(Rule::unsqueeze, {2, 3}, {-1, 1}), (Shape{2, 1, 3, 1}));
  EXPECT_EQ(reshaped(Rule::flatten, {2, 3, 4}, {-1}), (Shape{6, 4}));
  EXPECT_EQ(reshaped(Rule::flatten, {2, 3}, {2}), (Shape{6, 1}));
}

TEST(Reshape, RefusesImpossibleShapes) {
  for (const Shape& target : {Shape{5}, {4, -1}, {-1, -1}, {-2, -3}, {0, 0, 0}}) {
    EXPECT_REFUSED(reshaped({2, 3}, target), ModelError, "cannot reshape [2, 3]");
  }
  EXPECT_REFUSED(reshaped(Rule::squeeze, {2}, {0}), ModelError, "cannot squeeze");
  EXPECT_REFUSED(reshaped(Rule::unsqueeze, {2}, {0, -3}), ModelError, "twice");
}

TEST(Transpose, PermutesAxes) {
  EXPECT_TRUE(matches(run(Transpose({2, 0, 1}), {counting({2, 2, 3})}),
                      f32({3, 2, 2}, {0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11})));
  EXPECT_TRUE(matches(run(Transpose({1, 0}), {make_tensor<int16_t>({2, 2}, {1, 2, 300, 4})}),
                      make_tensor<int16_t>({2, 2}, {1, 300, 2, 4})));
  EXPECT_REFUSED(run(Transpose({0, 0}), {counting({2, 2})}), ModelError, "permutation");
}

TEST(Expand, BroadcastsBothWays) {
  EXPECT_TRUE(matches(run(Expand(), {counting({2, 1}), list({2, 1, 2})}),
                      f32({2, 2, 2}, {0, 0, 1, 1, 0, 0, 1, 1})));
  EXPECT_REFUSED(run(Expand(), {counting({1}), list({-3})}), ModelError, "no tensor");
}

TEST(Concat, InterleavesRowsAndSkipsEmptyParts) {
  EXPECT_TRUE(matches(run(Concat(-1), {counting({2, 2}), counting({2, 0}), f32({2, 1}, {8, 9})}),
                      f32({2, 3}, {0, 1, 8, 2, 3, 9})));
  EXPECT_REFUSED(run(Concat(0), {counting({2, 2}), counting({2, 1})}), ModelError, "cannot join");
  EXPECT_REFUSED(run(Concat(0), {counting({1}), list({1})}), ModelError, "mix");
  EXPECT_REFUSED(run(Concat(0), {}), ModelError, "missing");
}

TEST(Slice, WrapsAndClamps) {
  EXPECT_EQ(sliced(-4, INT64_MAX, 2), (Shape{1, 3}));
  EXPECT_EQ(sliced(INT64_MAX, INT64_MIN, -2), (Shape{4, 2, 0}));
  EXPECT_EQ(sliced(-1, 0, INT64_MIN), (Shape{4}));
  EXPECT_EQ(sliced(1, 5, INT64_MAX), (Shape{1}));
  EXPECT_EQ(sliced(3, 1, 1), Shape{});
  EXPECT_REFUSED(sliced(0, 1, 0), ModelError, "step");
}

TEST(Slice, DefaultsToTheFirstAxes) {
  const Tensor x = counting({2, 3, 2});
  EXPECT_TRUE(
      matches(run(Slice(), {x, list({1, 1}), list({2, 3})}), f32({1, 2, 2}, {8, 9, 10, 11})));
  EXPECT_REFUSED(run(Slice(), {x, list({1, 1}), list({2})}), ModelError, "length");
}

TEST(Gather, WrapsNegativeIndicesAndRefusesOthers) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(matches(run(Gather(1), {x, make_tensor<int32_t>({2, 1}, {-1, 0})}),
                      f32({2, 2, 1}, {2, 0, 5, 3})));
  EXPECT_REFUSED(run(Gather(0), {x, list({2})}), Error, "index 2");
}

TEST(Pad, FillsInEachMode) {
  using enum Pad::Mode;
  EXPECT_EQ(padded(constant, {2, 1}), (Shape{9, 9, 1, 2, 3, 9}));
  EXPECT_EQ(padded(edge, {2, 1}), (Shape{1, 1, 1, 2, 3, 3}));
  EXPECT_EQ(padded(reflect, {3, 1}), (Shape{2, 3, 2, 1, 2, 3, 2}));
  EXPECT_EQ(padded(symmetric, {2, 1}), (Shape{2, 1, 1, 2, 3, 3}));
  EXPECT_EQ(padded(wrap, {2, 1}), (Shape{2, 3, 1, 2, 3, 1}));
  EXPECT_TRUE(matches(run(Pad(), {f32({1, 2}, {1, 2}), list({1, 0, 0, 1})}),
                      f32({2, 3}, {0, 0, 0, 1, 2, 0})));
}

TEST(Pad, CropsBeforeItPads) {
  EXPECT_EQ(padded(Pad::Mode::constant, {-1, 1}), (Shape{2, 3, 9}));
  EXPECT_EQ(padded(Pad::Mode::wrap, {-1, 1}), (Shape{2, 3, 2}));
  EXPECT_REFUSED(padded(Pad::Mode::constant, {-2, -2}), ModelError, "crop more");
  EXPECT_REFUSED(padded(Pad::Mode::edge, {-3, 1}), ModelError, "empty axis");
  EXPECT_REFUSED(padded(Pad::Mode::edge, {1}), ModelError, "1 pads");
}

TEST(Resize, UsesAGivenScaleRatherThanTheRatioOfSizes) {
  EXPECT_TRUE(matches(by_scale(linear(), 3, 1.5), row({0, 0.5, 1.166667, 1.833333})));
  EXPECT_TRUE(matches(to_size(linear(), 3, 4), row({0, 0.625, 1.375, 2})));
}

TEST(Resize, MapsCoordinatesInEachWay) {
  using enum Resize::Coordinates;
  EXPECT_TRUE(matches(by_scale(linear(half_pixel), 3, 2), row({0, 0.25, 0.75, 1.25, 1.75, 2})));
  EXPECT_TRUE(matches(by_scale(linear(asymmetric), 3, 2), row({0, 0.5, 1, 1.5, 2, 2})));
  EXPECT_TRUE(matches(to_size(linear(align_corners), 3, 5), row({0, 0.5, 1, 1.5, 2})));
  EXPECT_TRUE(matches(to_size(linear(half_pixel), 3, 1), row({1})));
  EXPECT_TRUE(matches(to_size(linear(pytorch_half_pixel), 3, 1), row({0})));
  EXPECT_TRUE(matches(to_size(linear(half_pixel_unshifted), 4, 2), row({1, 3})));
  EXPECT_TRUE(
      matches(by_scale(linear(half_pixel_symmetric), 3, 1.5), row({0, 0.666667, 1.333333, 2})));
}

TEST(Resize, RoundsToTheNearestInEachWay) {
  using enum Resize::Rounding;
  const auto nearest = [](Resize::Rounding rounding, int64_t width, float scale) {
    Resize op;
    op.coordinates = Resize::Coordinates::asymmetric;
    op.rounding = rounding;
    return to_vector<int64_t>(by_scale(op, width, scale));
  };
  EXPECT_EQ(nearest(half_down, 2, 4), (Shape{0, 0, 0, 1, 1, 1, 1, 1}));
  EXPECT_EQ(nearest(half_up, 2, 4), (Shape{0, 0, 1, 1, 1, 1, 1, 1}));
  EXPECT_EQ(nearest(floor, 2, 4), (Shape{0, 0, 0, 0, 1, 1, 1, 1}));
  EXPECT_EQ(nearest(ceil, 2, 4), (Shape{0, 1, 1, 1, 1, 1, 1, 1}));
  EXPECT_EQ(nearest(floor_or_ceil, 2, 2), (Shape{0, 0, 1, 1}));
  EXPECT_EQ(nearest(floor_or_ceil, 5, 0.6), (Shape{0, 2, 4}));
}

TEST(Resize, BlendsBytesAndRoundsOnce) {
  const Resize op = linear(Resize::Coordinates::align_corners);
  EXPECT_TRUE(matches(run(op, {u8({1, 1, 2, 2}, {0, 1, 5, 0}), list({1, 1, 3, 3})}),
                      u8({1, 1, 3, 3}, {0, 0, 1, 2, 2, 0, 5, 2, 0})));
}

TEST(Resize, RefusesOtherAxesAndBadScales) {
  EXPECT_REFUSED(run(Resize(), {row({1}), list({1, 2, 1, 1})}), UnsupportedError, "rows and");
  EXPECT_REFUSED(by_scale(Resize(), 2, -1), ModelError, "scale");
  EXPECT_REFUSED(by_scale(Resize(), 2, 1e30), ModelError, "too large");
  EXPECT_REFUSED(to_size(Resize(), 0, 2), ModelError, "empty image");
}

}  // namespace
}  // namespace dwell::test
