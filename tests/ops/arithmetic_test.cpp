// Elementwise arithmetic, conversions, reductions and matrix products.
#include <cmath>

#include "harness.h"
#include "ops/math/cast.h"
#include "ops/math/elementwise.h"
#include "ops/math/matmul.h"
#include "ops/math/quantize.h"
#include "ops/math/reduce.h"
#include "ops/nn/softmax.h"

namespace dwell::test {
namespace {

Reduce reduce(Reduce::Kind kind, Shape axes = {}, bool keep_dims = false) {
  Reduce op;
  op.kind = kind;
  op.axes = std::move(axes);
  op.keep_dims = keep_dims;
  return op;
}

TEST(Program, ComputesEachFunction) {
  struct Case {
    Instruction step;
    float expected;
    float x;
    float y = 0;
  };
  using enum Function;
  const std::vector<Case> cases = {{{clamp, 0, 6}, 6, 7},
                                   {{affine, 2, 1}, 7, 3},
                                   {{leaky_relu, 0.5}, -2, -4},
                                   {{hard_sigmoid, 0.25, 0.5}, 0.75, 1},
                                   {{hard_swish}, 1.125, 1.5},
                                   {{sigmoid}, 0.7310586, 1},
                                   {{silu}, 1.7615942, 2},
                                   {{tanh}, 0.7615942, 1},
                                   {{exp}, 2.7182817, 1},
                                   {{log}, 0.6931472, 2},
                                   {{sqrt}, 3, 9},
                                   {{erf}, 0.8427008, 1},
                                   {{abs}, 2, -2},
                                   {{floor}, -2, -1.5},
                                   {{ceil}, -1, -1.5},
                                   {{round}, 2, 2.5},
                                   {{add}, 5, 3, 2},
                                   {{sub}, 1, 3, 2},
                                   {{mul}, 6, 3, 2},
                                   {{div}, 1.5, 3, 2},
                                   {{min}, 2, 3, 2},
                                   {{max}, 3, 3, 2},
                                   {{pow}, 9, 3, 2},
                                   {{prelu}, -6, -3, 2},
                                   {{.function = sub, .swapped = true}, -1, 3, 2}};
  for (const auto& [step, expected, x, y] : cases) {
    EXPECT_FLOAT_EQ(dwell::apply(step, x, y), expected) << to_string(Program{step});
  }
}

TEST(Program, BoundsKeepNan) {
  EXPECT_TRUE(std::isnan(dwell::apply({Function::clamp, 0, 6}, NAN)));
  for (const Function function : {Function::min, Function::max}) {
    EXPECT_TRUE(std::isnan(dwell::apply({function}, NAN, 1)));
    EXPECT_TRUE(std::isnan(dwell::apply({function}, 1, NAN)));
  }
}

TEST(Elementwise, BroadcastsAndLeavesItsInputsAlone) {
  const Elementwise op(
      {{.function = Function::add, .operand = 1}, {.function = Function::mul, .operand = 0}});
  EXPECT_TRUE(matches(run(op, {f32({2, 1}, {1, 2}), f32({3}, {10, 20, 30})}),
                      f32({2, 3}, {11, 21, 31, 24, 44, 64})));
  EXPECT_EQ(run(op, {counting({0, 1}), counting({3})}).shape(), (Shape{0, 3}));
}

TEST(Elementwise, IntegersTruncateAndWrap) {
  EXPECT_TRUE(matches(run(binary(Function::div), {list({7, -7, INT64_MIN}), list({2, 2, -1})}),
                      list({3, -3, INT64_MIN})));
  EXPECT_TRUE(matches(run(binary(Function::pow), {list({3, 2, -1}), list({5, -1, -3})}),
                      list({243, 0, -1})));
  EXPECT_TRUE(matches(run(unary(Function::clamp, 0, INFINITY), {list({-1, 16777217})}),
                      list({0, 16777217})));
  EXPECT_TRUE(matches(run(binary(Function::add), {u8({1}, {200}), u8({1}, {100})}), u8({1}, {44})));
}

TEST(Elementwise, ReadsAndWritesQuantizedBytes) {
  Builder b;
  Elementwise op = binary(Function::add);
  op.output_quantization = Quantization{{2}, {1}};
  Value* x = quantized(b.constant(u8({4}, {12, 16, 255, 0})), 0.5, 10);
  Value* y = b.node(op, {x, b.constant(f32({4}, {0, 0, 1000, NAN}))});
  EXPECT_TRUE(matches(result_of(b, y), u8({4}, {1, 3, 255, 0})));
}

TEST(Elementwise, RefusesWhatItCannotCompute) {
  const Elementwise divide = binary(Function::div);
  EXPECT_REFUSED(run(divide, {list({1}), list({0})}), ModelError, "division by zero");
  EXPECT_REFUSED(run(divide, {counting({2})}), ModelError, "operand 1");
  EXPECT_REFUSED(run(divide, {counting({2}), counting({3})}), ModelError, "broadcast");
  EXPECT_REFUSED(run(divide, {counting({1}), list({1})}), UnsupportedError, "int64");
  EXPECT_REFUSED(run(unary(Function::exp), {list({1})}), UnsupportedError, "exp");
}

TEST(Lookup, IndexesByBits) {
  Lookup op;
  op.table[255] = 7;
  op.table[1] = 9;
  EXPECT_TRUE(matches(run(op, {make_tensor<int8_t>({-1, 1})}), u8({2}, {7, 9})));
}

TEST(Cast, TruncatesAndSaturates) {
  const Tensor x = f32({5}, {-1.9, 2.9, 1e30, -1e30, NAN});
  EXPECT_TRUE(matches(run(Cast(DType::i64), {x}), list({-1, 2, INT64_MAX, INT64_MIN, 0})));
  EXPECT_TRUE(matches(run(Cast(DType::u8), {x}), u8({5}, {0, 2, 255, 0, 0})));
  EXPECT_EQ(to_vector<int64_t>(run(Cast(DType::boolean), {list({0, 256})})), (Shape{0, 1}));
}

TEST(Cast, RoundsToHalfAndBack) {
  const Tensor half =
      run(Cast(DType::f16), {f32({8}, {1, -0.F, 2049, 2051, 65519, 65520, 0x1.8p-24, NAN})});
  const auto bits = half.elements<uint16_t>();
  EXPECT_EQ(Shape(bits.begin(), bits.end()),
            (Shape{0x3c00, 0x8000, 0x6800, 0x6802, 0x7bff, 0x7c00, 0x0002, 0x7e00}));
  EXPECT_TRUE(matches(run(Cast(DType::f32), {half}),
                      f32({8}, {1, 0, 2048, 2052, 65504, INFINITY, 0x1p-23, NAN}), 0));
}

TEST(Quantize, RoundsBeforeAddingTheZeroPoint) {
  const Tensor x = f32({6}, {0.5, 1.5, 2.5, -0.5, -9, INFINITY});
  EXPECT_TRUE(matches(run(Quantize({{1}, {1}}, DType::u8), {x}), u8({6}, {1, 3, 3, 1, 0, 255})));
}

TEST(Quantize, FollowsAnAxis) {
  const Quantization parameters = {{1, 0.5}, {0, -3}, 1};
  const Tensor stored = make_tensor<int8_t>({2, 2, 2}, {0, 1, 1, 3, 4, 5, 9, 11});
  EXPECT_TRUE(matches(run(Quantize(parameters, DType::i8), {counting({2, 2, 2})}), stored));
  EXPECT_TRUE(matches(run(Dequantize(parameters), {stored}), counting({2, 2, 2})));
  EXPECT_REFUSED(run(Quantize(parameters, DType::i8), {counting({2, 3})}), ModelError, "2 scales");
}

TEST(Reduce, FoldsTheListedAxes) {
  using enum Reduce::Kind;
  const Tensor x = counting({2, 2, 2});
  EXPECT_TRUE(matches(run(reduce(mean, {0, -1}, true), {x}), f32({1, 2, 1}, {2.5, 4.5})));
  EXPECT_TRUE(matches(run(reduce(sum), {x}), f32({}, {28})));
  EXPECT_TRUE(matches(run(reduce(max, {1}), {x}), f32({2, 2}, {2, 3, 6, 7})));
  EXPECT_TRUE(matches(run(reduce(min, {0}), {x}), f32({2, 2}, {0, 1, 2, 3})));
  EXPECT_TRUE(matches(run(reduce(product, {2}), {x}), f32({2, 2}, {0, 6, 20, 42})));
  EXPECT_TRUE(matches(run(reduce(sum, {1}), {counting({2, 0})}), f32({2}, {0, 0})));
  EXPECT_TRUE(matches(run(reduce(product), {list({-2, 3})}), make_scalar<int64_t>(-6)));
  EXPECT_TRUE(matches(run(reduce(mean), {list({-2, -3})}), make_scalar<int64_t>(-2)));
  EXPECT_REFUSED(run(reduce(mean), {list({})}), Error, "empty");
  EXPECT_REFUSED(run(reduce(sum, {3}), {x}), ModelError, "axis 3");
}

TEST(Reduce, EightBitMeanRequantizes) {
  Builder b;
  Value* x = quantized(b.constant(u8({2, 2}, {12, 13, 0, 3})), 1, 10);
  Value* y = quantized(b.mean(x, {1}, false), 0.5, 100);
  EXPECT_TRUE(matches(result_of(b, y), u8({2}, {105, 83})));
}

TEST(ArgExtreme, BreaksTiesAsAsked) {
  const Tensor x = f32({3, 2}, {5, 1, 5, 0, 2, 3});
  ArgExtreme op;
  op.keep_dims = false;
  EXPECT_TRUE(matches(run(op, {x}), list({0, 2})));
  op.last_of_equals = true;
  EXPECT_TRUE(matches(run(op, {x}), list({1, 2})));
  op.smallest = true;
  op.index_type = DType::i32;
  EXPECT_TRUE(matches(run(op, {x}), make_tensor<int32_t>({2, 1})));
  EXPECT_REFUSED(run(op, {list({})}), ModelError, "empty axis");
}

TEST(Softmax, NormalisesOneAxisWithoutOverflow) {
  const Tensor x = f32({2, 2}, {1000, 0, 1000, std::log(3.F)});
  Softmax op;
  op.axis = 0;
  EXPECT_TRUE(matches(run(op, {x}), f32({2, 2}, {0.5, 0.25, 0.5, 0.75})));
  op.logarithm = true;
  EXPECT_TRUE(matches(run(op, {x}), f32({2, 2}, {-0.693147, -1.386294, -0.693147, -0.287682})));
}

TEST(MatMul, BroadcastsBatchesAndPromotesVectors) {
  EXPECT_TRUE(
      matches(run(MatMul(), {counting({2, 3}), counting({3, 2})}), f32({2, 2}, {10, 13, 28, 40})));
  EXPECT_TRUE(matches(run(MatMul(), {counting({2, 1, 1, 2}), counting({2, 2, 1})}),
                      f32({2, 2, 1, 1}, {1, 3, 3, 13})));
  EXPECT_TRUE(matches(run(MatMul(), {counting({2}), counting({2, 3})}), f32({3}, {3, 4, 5})));
  EXPECT_TRUE(matches(run(MatMul(), {counting({3}), counting({3})}), f32({}, {5})));
  EXPECT_REFUSED(run(MatMul(), {counting({2, 3}), counting({2, 3})}), ModelError, "multiply");
}

}  // namespace
}  // namespace dwell::test
