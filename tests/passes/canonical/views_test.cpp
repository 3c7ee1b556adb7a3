#include <gmock/gmock.h>

#include "graph/tensors.h"
#include "ops/math/cast.h"
#include "ops/math/elementwise.h"
#include "ops/math/matmul.h"
#include "ops/math/reduce.h"
#include "ops/nn/conv.h"
#include "ops/nn/pool.h"
#include "ops/nn/resize.h"
#include "ops/nn/softmax.h"
#include "ops/shape/gather.h"
#include "ops/shape/pad.h"
#include "ops/shape/reshape.h"
#include "ops/shape/slice.h"
#include "passes/checks.h"
#include "passes/list.h"

namespace dwell::test {
namespace {

using namespace passes;

class Views : public PassTest {
 protected:
  Value* image() { return input({2, 4, 5, 6}); }
  Value* to_last(Value* x) { return transpose(x, {0, 2, 3, 1}); }
  Value* to_first(Value* x) { return transpose(x, {0, 3, 1, 2}); }
  /// A convolution as a channels-last file has it.
  Value* wrapped_conv(Value* x, int64_t channels = 4) {
    return to_last(conv(to_first(x), channels));
  }
  Value* matmul(Value* x, Value* weights) { return node(MatMul(), {x, weights}); }
  Value* average(Value* x, int64_t rows, int64_t columns) {
    Pool pool;
    pool.kind = Pool::Kind::average;
    pool.window.axes = {WindowAxis{rows}, WindowAxis{columns}};
    return node(pool, {x});
  }
};

TEST_F(Views, NoOpsVanish) {
  Value* x = node(Reshape(Reshape::Rule::identity), {relu(image())});
  x = node(Pad(), {transpose(reshape(x, {2, 4, 5, -1}), {0, 1, 2, 3}), integers(Shape(8))});
  x = node(Cast(DType::f32), {concat({slice(average(x, 1, 1), 2, 0, 99)})});
  x = node(Resize(), {node(Expand(), {x, integers({1})}), integers({2, 4, 5, 6})});
  EXPECT_EQ(after({drop_no_ops}, {x}), "Elementwise(clamp)");
}

TEST_F(Views, KeepingTheShapeDoesNotMakeANoOp) {
  Resize linear;
  linear.filter = Resize::Filter::linear;
  Value* x = node(linear, {input({1, 2, 3, 3}), constant(make_tensor<float>({1, 1, 1.2F, 1.2F}))});
  x = node(Pad(), {transpose(x, {0, 1, 3, 2}), integers({0, 0, 1, 0, 0, 0, -1, 0})});
  x = node(Slice(), {x, integers({-1}), integers({-9}), integers({3}), integers({-1})});
  EXPECT_EQ(after({drop_no_ops}, {x}), "Resize Transpose Pad Slice");
  x = quantized(node(Reshape(Reshape::Rule::identity), {byte_input({4})}), 0.3F);
  EXPECT_EQ(after({drop_no_ops}, {x}), "Reshape");
}

TEST_F(Views, CastsToBytesAndBackCancelWhereTheyLoseNothing) {
  const auto through_bytes = [&](Program program) {
    program.insert(program.begin(), {Function::affine, 300});
    Value* x = node(Elementwise(std::move(program)), {input({50})});
    return after({drop_no_ops}, {node(Cast(DType::f32), {node(Cast(DType::u8), {x})})});
  };
  EXPECT_EQ(through_bytes({{Function::clamp, 0, 255}, {Function::round}}),
            "Elementwise(affine,clamp,round)");
  EXPECT_EQ(through_bytes({{Function::clamp, -1, 255}, {Function::round}}),
            "Elementwise(affine,clamp,round) Cast Cast");
  EXPECT_EQ(through_bytes({{Function::clamp, 0, 255}}), "Elementwise(affine,clamp) Cast Cast");
}

TEST_F(Views, ASliceOfOnePartIsThatPart) {
  const auto joined = [&] { return concat({input({3, 2}), relu(input({3, 4}))}); };
  EXPECT_EQ(after({cancel_concats}, {slice(joined(), 1, 2, 6)}), "Elementwise(clamp)");
  EXPECT_EQ(after({cancel_concats}, {slice(joined(), 1, 1, 5)}), "Elementwise(clamp) Concat Slice");
}

TEST_F(Views, ReshapesMergeOrCancel) {
  EXPECT_EQ(after({merge_reshapes}, {reshape(reshape(image(), {8, 30}), {-1, 4})}), "Reshape");
  EXPECT_EQ(after({merge_reshapes}, {to_first(reshape(mean(free_image(4)), {0, 1, 1, 4}))}),
            "Reduce");
  EXPECT_EQ(after({merge_reshapes}, {reshape(to_last(image()), {2, -1})}), "Transpose Reshape");
}

TEST_F(Views, AComputedTargetBecomesConstantWhereItCan) {
  Value* x = free_image(4);
  Value* target = concat({slice(node(ShapeOf(), {x}), 0, 0, 1), integers({-1, 2})}, 0);
  EXPECT_EQ(after({merge_reshapes}, {node(Reshape(Reshape::Rule::target), {x, target})}),
            "Reshape");
  x = free_image(4);
  target = concat({integers({-1}), slice(node(ShapeOf(), {x}), 0, 2, 4)}, 0);
  EXPECT_EQ(after({merge_reshapes}, {node(Reshape(Reshape::Rule::target), {x, target})}),
            "ShapeOf Slice Concat Reshape");
}

TEST_F(Views, MatMulsOfEveryRankBecomeConvolutions) {
  for (const Shape& shape :
       {Shape{20}, Shape{new_free_size(), 20}, Shape{2, new_free_size(), 20}, Shape{2, 3, 4, 20}}) {
    after({matmuls_to_convs}, {matmul(input(shape), constant({20, 7}))});
    EXPECT_EQ(all<Conv>().size(), 1) << to_string(shape);
  }
  EXPECT_EQ(after({matmuls_to_convs}, {matmul(input({2, 3}), input({3, 4}))}), "MatMul");
  EXPECT_EQ(after({matmuls_to_convs}, {matmul(input({2, 3}), constant({2, 3, 4}))}), "MatMul");
}

TEST_F(Views, AClassifierEndsAsMeanConvolutionsAndOneReshape) {
  Value* stored = constant({9, 4});
  const void* weights = stored->constant->data();
  Value* x = node(Reshape(Reshape::Rule::flatten, {1}), {average(image(), 5, 6)});
  x = relu(add(matmul(x, transpose(stored, {1, 0})), constant(Shape{9})));
  x = add(constant({1, 3}), matmul(x, constant({9, 3})));
  EXPECT_EQ(optimized({x}), "Reduce Conv(clamp) Conv Reshape");
  EXPECT_EQ(first<Conv>().inputs[Conv::kWeights]->constant->data(), weights);
}

TEST_F(Views, OnlyAnAverageOfTheWholeMapIsAMean) {
  EXPECT_EQ(after({normalise_means}, {average(image(), 5, 6)}), "Reduce");
  EXPECT_EQ(after({normalise_means}, {average(image(), 5, 5)}), "Pool");
  EXPECT_EQ(after({normalise_means}, {quantized(average(byte_input({1, 3, 4, 4}), 4, 4), 0.03F)}),
            "Reduce");
  EXPECT_EQ(after({normalise_means}, {mean(image(), {-1, 2}, false)}), "Reduce Reshape");
}

TEST_F(Views, TransposesCancelAcrossEverythingBetweenConvolutions) {
  Value* x = wrapped_conv(input({new_free_size(), 5, 6, 3}));
  Value* y = add(mul(relu(x), constant(Shape{4})), input({6, 1}));
  y = node(Pad(), {concat({y, x}, -1), integers({0, 1, 2, 3, 0, 0, 1, 0})});
  y = node(Softmax(), {slice(y, 3, 1, 9)});
  y = node(Gather(3), {mul(y, mean(y, {1, 2})), integers({5, 0, 2})});
  EXPECT_EQ(after({cancel_transposes}, {wrapped_conv(y)}),
            "Transpose Conv Elementwise(clamp) Elementwise(mul) Reshape Transpose Elementwise(add) "
            "Concat Pad Slice Softmax Reduce Elementwise(mul) Gather Conv Transpose");
}

TEST_F(Views, WorkAheadOfTheFirstConvolutionMovesToImages) {
  Value* x = node(
      Pad(), {mul(input({1, 5, 6, 3}), constant(Shape{3})), integers({0, 1, 1, 0, 0, 1, 1, 0})});
  EXPECT_EQ(after({cancel_transposes}, {wrapped_conv(x)}),
            "Transpose Elementwise(mul) Pad Conv Transpose");
}

TEST_F(Views, AnInteriorOutputKeepsItsLayout) {
  Value* x = relu(wrapped_conv(input({1, 5, 6, 3})));
  EXPECT_EQ(after({cancel_transposes}, {x, wrapped_conv(x)}),
            "Transpose Conv Elementwise(clamp) Transpose Conv Transpose");
}

TEST_F(Views, ReductionsThatDropAxesKeepTheRestInOrder) {
  EXPECT_EQ(after({cancel_transposes}, {mean(to_last(image()), {1, 2}, false)}), "Reduce");
  EXPECT_EQ(after({cancel_transposes}, {mean(to_last(image()), {1}, false)}), "Reduce Transpose");
  EXPECT_EQ(after({cancel_transposes}, {mean(to_last(image()), {}, false)}), "Reduce");
  ArgExtreme largest;
  largest.axis = -1;
  largest.keep_dims = false;
  EXPECT_EQ(after({cancel_transposes}, {node(largest, {to_last(image())})}), "ArgExtreme");
}

TEST_F(Views, TransposesCancelAcrossLookups) {
  Value* x = lookup(quantized(to_last(byte_input({1, 3, 4, 5}))), 0.2F);
  EXPECT_EQ(after({cancel_transposes}, {quantized(to_first(x), 0.2F)}), "Lookup");
}

TEST_F(Views, ASoftmaxNeedsNoTransposes) {
  Value* x = node(Softmax(), {transpose(image(), {0, 3, 2, 1})});
  EXPECT_EQ(after({cancel_transposes}, {transpose(x, {0, 3, 2, 1})}), "Softmax");
}

TEST_F(Views, ATransposeOfAnImageDoesNotPullItsActivationAway) {
  EXPECT_EQ(after({cancel_transposes}, {to_first(relu(conv(image(), 3)))}),
            "Conv Elementwise(clamp) Transpose");
}

TEST_F(Views, ElementwiseWorkMovesUpToItsConvolution) {
  Value* x = reshape(to_last(conv(image(), 3)), {2, 30, 3});
  EXPECT_EQ(after({hoist_elementwise}, {relu(mul(x, constant(Shape{3})))}),
            "Conv Elementwise(mul) Elementwise(clamp) Transpose Reshape");
}

TEST_F(Views, ElementwiseWorkStaysIfItIsNotPerChannelOrTheViewIsNeeded) {
  Value* x = reshape(conv(image(), 3), {2, 30, 3});
  EXPECT_EQ(after({hoist_elementwise}, {mul(x, constant(Shape{3}))}),
            "Conv Reshape Elementwise(mul)");
  x = reshape(conv(image(), 3), {2, -1});
  EXPECT_EQ(after({hoist_elementwise}, {relu(x), x}), "Conv Reshape Elementwise(clamp)");
}

}  // namespace
}  // namespace dwell::test
