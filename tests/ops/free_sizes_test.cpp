// Inference with free sizes, and fixing them.
#include "graph/verify.h"
#include "harness.h"
#include "ops/interpret.h"
#include "ops/math/cast.h"
#include "ops/math/elementwise.h"
#include "ops/shape/gather.h"
#include "ops/shape/reshape.h"
#include "ops/shape/slice.h"

namespace dwell::test {
namespace {

class FreeSizes : public ::testing::Test {
 protected:
  /// x.size(axis), as exporters write it.
  Value* size(int64_t axis) {
    Value* scalar = b.node(Gather(0), {b.node(ShapeOf(), {x}), b.constant(make_scalar(axis))});
    return b.node(Reshape(Reshape::Rule::unsqueeze, {0}), {scalar});
  }

  Value* view(Value* value, std::vector<Value*> sizes) {
    return b.node(Reshape(Reshape::Rule::target), {value, b.concat(std::move(sizes), 0)});
  }

  Builder b;
  int64_t n = new_free_size();
  int64_t h = new_free_size();
  int64_t w = new_free_size();
  Value* x = b.input({n, 4, h, w});
};

TEST_F(FreeSizes, SurviveAConvolutionThatKeepsThem) {
  EXPECT_EQ(b.conv(x, 8, {.size = 3, .dilation = 2})->shape, (Shape{n, 8, h, w}));
  for (const Value* y :
       {b.conv(x, 8, {.size = 3, .stride = 2}), b.conv(x, 8, {.size = 3, .pad = 0})}) {
    EXPECT_EQ(y->shape[0], n);
    EXPECT_TRUE(is_free(y->shape[2]));
    EXPECT_NE(y->shape[2], h);
  }
}

TEST_F(FreeSizes, SurviveOnlyASliceOfTheWholeAxis) {
  EXPECT_EQ(b.slice(x, 2, 0, INT64_MAX)->shape, x->shape);
  const Value* half = b.slice(x, 1, 2, 4);
  EXPECT_EQ(half->shape, (Shape{n, 2, h, w}));
  const auto ranges = Slice::ranges(*half->producer).value_or(std::vector<SliceRange>(4));
  EXPECT_EQ(ranges[0].count, n);
  EXPECT_EQ(ranges[1].begin, 2);

  const Value* part = b.slice(x, 2, 0, 5);
  EXPECT_TRUE(is_free(part->shape[2]));
  EXPECT_NE(part->shape[2], h);
  EXPECT_FALSE(Slice::ranges(*part->producer).has_value());
}

TEST_F(FreeSizes, CancelInAReshape) {
  Value* pooled = b.mean(x);
  EXPECT_EQ(b.reshape(pooled, {0, -1})->shape, (Shape{n, 4}));
  EXPECT_EQ(b.reshape(pooled, {-1, 4})->shape, (Shape{n, 4}));
  const int64_t twice = b.reshape(pooled, {-1, 2})->shape[0];
  EXPECT_TRUE(is_free(twice));
  EXPECT_NE(twice, n);
}

TEST_F(FreeSizes, PassThroughShapeArithmetic) {
  Value* half = b.node(binary(Function::div), {size(1), b.integers({2})});
  Value* narrow = b.node(Cast(DType::i32), {b.slice(b.node(ShapeOf(), {x}), 0, 2, 4)});
  Value* plane = b.node(Cast(DType::i64), {narrow});
  Value* split = view(x, {size(0), b.integers({2}), half, plane});
  EXPECT_EQ(split->shape, (Shape{n, 2, 2, h, w}));
  EXPECT_EQ(view(split, {size(0), b.integers({-1}), plane})->shape, x->shape);

  const int64_t doubled = b.mul(size(2), b.integers({2}))->elements.value_or(Shape{0})[0];
  EXPECT_TRUE(is_free(doubled));
  EXPECT_NE(doubled, h);
}

TEST_F(FreeSizes, CanHideTheRankUntilTheyAreFixed) {
  Value* y = b.relu(b.node(Reshape(Reshape::Rule::squeeze), {x}));
  EXPECT_FALSE(y->has_shape);
  const Graph graph = b.finish({y});
  verify(graph);
  EXPECT_EQ(specialize(graph, {{{1, 4, 1, 3}}}).outputs()[0].value->shape, (Shape{4, 3}));
}

TEST_F(FreeSizes, SpecializingFoldsShapesAndSharesTheRest) {
  Value* y = b.conv(x, 2);
  const Graph graph = b.finish({view(y, {size(0), b.integers({-1})}), size(3)});
  const Graph fixed = specialize(graph, {{{2, 4, 3, 5}}});
  verify(fixed);
  ASSERT_EQ(fixed.nodes().size(), 2);
  EXPECT_EQ(fixed.outputs()[0].value->shape, (Shape{2, 30}));
  const Node& conv = fixed.nodes().front();
  EXPECT_EQ(conv.op, y->producer->op);
  EXPECT_EQ(conv.input(1)->constant.value_or(Tensor()).data(),
            y->producer->input(1)->constant.value_or(counting({1})).data());
  EXPECT_EQ(y->shape, (Shape{n, 2, h, w}));
  EXPECT_TRUE(matches(interpret(graph, {{counting({1, 4, 1, 7})}})[1], list({7})));
}

TEST_F(FreeSizes, BadInputsAreBlamedOnTheCaller) {
  const Graph graph = b.finish({b.conv(x, 2, {.size = 3, .pad = 0})});
  EXPECT_REFUSED(specialize(graph, {{{1, 4, 2, 2}}}), InputError, "node 'node0' (Conv): a window");
  EXPECT_REFUSED(specialize(graph, {{Shape{1, 4}}}), InputError, "cannot take");
  EXPECT_REFUSED(specialize(graph, {}), InputError, "takes 1 inputs");
  EXPECT_REFUSED(interpret(graph, {{Tensor(DType::u8, {1, 4, 3, 3})}}), InputError, "float32");
}

TEST_F(FreeSizes, AShapeMayNotDependOnValues) {
  const Graph graph = b.finish({view(x, {b.input({2}, DType::i64)})});
  const std::vector<Shape> shapes = {{1, 4, 1, 1}, {2}};
  EXPECT_REFUSED(specialize(graph, shapes), UnsupportedError, "depends on the values");
}

TEST(Interpret, RunsABranchingGraphOnItsInputs) {
  Builder b;
  Value* x = b.input({3});
  Value* positive = b.relu(x);
  const Graph graph = b.finish({b.add(b.mul(positive, positive), x), positive});
  const auto outputs = interpret(graph, {{f32({3}, {-1, 2, 3})}});
  EXPECT_TRUE(matches(outputs[0], f32({3}, {-1, 6, 12})));
  EXPECT_TRUE(matches(outputs[1], f32({3}, {0, 2, 3})));
}

}  // namespace
}  // namespace dwell::test
