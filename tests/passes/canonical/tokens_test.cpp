#include <gmock/gmock.h>

#include "ops/math/elementwise.h"
#include "ops/math/matmul.h"
#include "ops/math/reduce.h"
#include "ops/nn/layer_norm.h"
#include "passes/checks.h"
#include "passes/list.h"

namespace dwell::test {
namespace {

class Tokens : public PassTest {
 protected:
  Value* linear(Value* x, int64_t columns) {
    return node(MatMul(), {x, constant({x->shape.back(), columns})});
  }
  Value* norm(Value* x, int64_t axis = -1) {
    LayerNorm op;
    op.axis = axis;
    return node(op, {x});
  }
};

TEST_F(Tokens, StayPixelsFromOneLinearLayerToTheNext) {
  for (const int64_t count : {int64_t{5}, new_free_size()}) {
    Value* x = linear(input({new_free_size(), count, 4}), 6);
    Value* y = add(linear(relu(linear(norm(x), 9)), 6), x);
    EXPECT_EQ(
        optimized({norm(mul(y, constant(Shape{6})))}),
        "Reshape Transpose Conv LayerNorm Conv(clamp) Conv(add,mul) LayerNorm Transpose Reshape");
    EXPECT_TRUE(first<LayerNorm>().as<LayerNorm>()->per_pixel);
  }
}

TEST_F(Tokens, OfAnImageNeedNoTransposes) {
  Value* x = transpose(conv(free_image(3), 6), {0, 2, 3, 1});
  EXPECT_EQ(optimized({conv(transpose(norm(x), {0, 3, 1, 2}), 4)}), "Conv LayerNorm Conv");
}

TEST_F(Tokens, KeepOtherNormsAndOtherTensorsAsTheyAre) {
  EXPECT_EQ(after({passes::tokens_as_pixels}, {norm(input({2, 5, 4}), 1)}), "LayerNorm");
  EXPECT_EQ(after({passes::tokens_as_pixels}, {norm(input({2, 3, 5000}))}), "LayerNorm");
  EXPECT_EQ(after({passes::tokens_as_pixels}, {relu(input({2, 5, 4}))}), "Elementwise(clamp)");
  EXPECT_THAT(optimized({add(linear(input({2, 5, 4}), 1), input({2, 5, 3}))}),
              ::testing::EndsWith("Elementwise(add)"));
}

TEST_F(Tokens, TheExtremeOfALayerIsSearchedInItsOwnOrder) {
  const auto reduced = [&](Value* x, Reduce::Kind kind, Shape axes) {
    Reduce op;
    op.kind = kind;
    op.axes = std::move(axes);
    return after({passes::search_in_place}, {node(op, {x})});
  };
  EXPECT_EQ(reduced(relu(conv(free_image(3), 4)), Reduce::Kind::max, {}),
            "Conv Elementwise(clamp) Transpose Reduce");
  EXPECT_EQ(reduced(conv(free_image(3), 4), Reduce::Kind::sum, {}), "Conv Reduce");
  EXPECT_EQ(reduced(conv(free_image(3), 4), Reduce::Kind::min, {1}), "Conv Reduce");
  EXPECT_EQ(reduced(free_image(3), Reduce::Kind::min, {}), "Reduce");
}

}  // namespace
}  // namespace dwell::test
