#include "ops/math/elementwise.h"
#include "ops/nn/conv.h"
#include "passes/checks.h"
#include "passes/list.h"

namespace dwell::test {
namespace {

using Branches = PassTest;

TEST_F(Branches, OfOneTensorBecomeOneConvolution) {
  for (const int64_t groups : {1, 2, 6}) {
    Value* x = free_image(6);
    Value* sum = add(conv(x, 6, {.groups = groups}), conv(x, 6, {.size = 5, .groups = groups}));
    Value* normalised = add(mul(x, constant({6, 1, 1})), constant({6, 1, 1}));
    Value* mixed = node(binary(Function::sub), {normalised, sum});
    EXPECT_EQ(after({passes::merge_branches}, {add(mul(mixed, constant({6, 1, 1})), x)}), "Conv");
  }
  Value* x = input({1, 3, 9, 10});
  Value* sum = add(conv(x, 5, {.size = 3, .stride = 2}), conv(x, 5, {.stride = 2}));
  EXPECT_EQ(after({passes::merge_branches}, {sum}), "Conv");
}

TEST_F(Branches, StayApartUnlessBothAreLinearAndAlike) {
  const auto convs_after = [&](auto other) {
    Value* x = input({1, 4, 8, 8});
    Value* wide = conv(x, 4, {.size = 3});
    after({passes::merge_branches}, {add(wide, other(x, wide))});
    return all<Conv>().size();
  };
  EXPECT_EQ(convs_after([&](Value* x, Value*) { return relu(conv(x, 4)); }), 2);
  EXPECT_EQ(convs_after([&](Value* x, Value*) { return conv(relu(x), 4); }), 2);
  EXPECT_EQ(convs_after([&](Value* x, Value*) { return conv(x, 4, {.groups = 2}); }), 2);
  EXPECT_EQ(convs_after([&](Value* x, Value*) { return conv(x, 4, {.size = 3, .dilation = 2}); }),
            2);
  EXPECT_EQ(convs_after([&](Value*, Value* wide) { return conv(wide, 4); }), 2);
  Value* x = input({1, 4, 8, 8});
  EXPECT_EQ(after({passes::merge_branches}, {add(conv(x, 4), x)}), "Conv Elementwise(add)");
}

using Filters = PassTest;

TEST_F(Filters, LoseTheTapsThatMeetOnlyPadding) {
  const auto taps_after = [&](Value* y) {
    after({passes::crop_filters}, {y});
    return Shape(first<Conv>().inputs[1]->shape.begin() + 2, first<Conv>().inputs[1]->shape.end());
  };
  EXPECT_EQ(taps_after(conv(input({1, 2, 6, 7}), 3, {.size = 3, .dilation = 6})), (Shape{1, 3}));
  EXPECT_EQ(taps_after(conv(input({1, 2, 2, 1}), 3, {.size = 5})), (Shape{3, 1}));
  EXPECT_EQ(taps_after(conv(input({1, 2, 2, 3}), 3, {.size = 3, .stride = 2})), (Shape{2, 3}));
  EXPECT_EQ(taps_after(byte_conv(byte_input({1, 2, 1, 4}), 3, {.size = 3})), (Shape{1, 3}));
  EXPECT_EQ(taps_after(conv(free_image(2), 3, {.size = 3, .dilation = 9})), (Shape{3, 3}));
}

}  // namespace
}  // namespace dwell::test
