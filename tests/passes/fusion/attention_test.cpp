#include "ops/math/elementwise.h"
#include "ops/math/matmul.h"
#include "ops/nn/softmax.h"
#include "passes/checks.h"

namespace dwell::test {
namespace {

class Heads : public PassTest {
 protected:
  Value* scores() { return node(MatMul(), {input({2, 3, 5, 4}), input({2, 3, 4, 6})}); }
  Value* softmax(Value* x, int64_t axis = -1) {
    Softmax op;
    op.axis = axis;
    return node(op, {x});
  }
  Value* mix(Value* weights) { return node(MatMul(), {weights, input({2, 3, 6, 7})}); }
};

TEST_F(Heads, BecomeAttentionWithTheirScaleAndBias) {
  EXPECT_EQ(optimized({mix(softmax(scores()))}), "Attention");
  EXPECT_EQ(optimized({mix(softmax(add(scores(), input({2, 1, 1, 6}))))}), "Attention");
  Value* scaled = node(binary(Function::div), {scores(), scalar(3)});
  EXPECT_EQ(optimized({mix(softmax(add(scaled, constant({3, 5, 6}))))}),
            "Elementwise(affine) Attention");
}

TEST_F(Heads, StayApartIfTheyDoOrShowMore) {
  EXPECT_EQ(optimized({mix(softmax(scores(), 2))}), "MatMul Softmax MatMul");
  EXPECT_EQ(optimized({mix(softmax(relu(scores())))}), "MatMul Elementwise(clamp) Softmax MatMul");
  EXPECT_EQ(optimized({mix(softmax(mul(scores(), scalar(4))))}),
            "MatMul Elementwise(affine) Softmax MatMul");
  Value* weights = softmax(scores());
  EXPECT_EQ(optimized({mix(weights), weights}), "MatMul Softmax MatMul");
}

}  // namespace
}  // namespace dwell::test
