#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "ops/math/elementwise.h"
#include "ops/math/quantize.h"
#include "ops/nn/layer_norm.h"
#include "ops/nn/resize.h"
#include "passes/checks.h"
#include "passes/list.h"

namespace dwell::test {
namespace {

using namespace passes;

class Arithmetic : public PassTest {
 protected:
  Value* image() { return input({1, 4, 5, 5}); }
  Value* gate() { return input({1, 4, 1, 1}); }
  Value* apply(Function function, Value* a, Value* b) { return node(binary(function), {a, b}); }
  Value* divide(Value* x, float divisor) { return apply(Function::div, x, scalar(divisor)); }
  Value* ramp(Value* x, float shift = 3) { return relu6(add(x, scalar(shift))); }
  Value* logistic_divisor(Value* x) {
    return add(scalar(1), node(unary(Function::exp), {mul(x, scalar(-1))}));
  }

  std::string recognised(const std::vector<Value*>& outputs) {
    return after({simplify_arithmetic, recognise_activations, simplify_arithmetic}, outputs);
  }
};

TEST_F(Arithmetic, ScalarsBecomeOneChainOfSteps) {
  Value* y = apply(Function::sub, scalar(2), add(divide(mul(image(), scalar(3)), 4), scalar(1)));
  y = apply(Function::min, apply(Function::max, y, scalar(1)), scalar(2));
  EXPECT_EQ(after({simplify_arithmetic}, {y}), "Elementwise(affine,affine,clamp)");
  EXPECT_EQ(first<Elementwise>().inputs.size(), 1);
  EXPECT_EQ(first<Elementwise>().sources.size(), 6);
}

TEST_F(Arithmetic, GeluIsRecognised) {
  const auto gaussian = [&](Value* x, float divisor = std::numbers::sqrt2_v<float>, float one = 1) {
    return add(node(unary(Function::erf), {divide(x, divisor)}), scalar(one));
  };
  Value* x = image();
  EXPECT_EQ(recognised({mul(mul(x, gaussian(x)), scalar(0.5F))}), "Elementwise(gelu)");
  x = image();
  EXPECT_EQ(recognised({mul(gaussian(x), mul(x, scalar(0.5F)))}), "Elementwise(gelu)");
  x = image();
  EXPECT_THAT(recognised({mul(x, gaussian(x, 1.4F))}), ::testing::HasSubstr("erf"));
  x = image();
  EXPECT_THAT(recognised({mul(x, gaussian(x, std::numbers::sqrt2_v<float>, 2))}),
              ::testing::HasSubstr("erf"));
}

TEST_F(Arithmetic, StepsThatChangeNothingVanish) {
  EXPECT_EQ(after({simplify_arithmetic}, {add(mul(image(), scalar(1)), scalar(0))}), "");
}

TEST_F(Arithmetic, DisjointClampsGiveTheLaterBound) {
  Value* y = node(unary(Function::clamp, 2, 3), {node(unary(Function::clamp, -1, 1), {image()})});
  EXPECT_EQ(after({simplify_arithmetic}, {y}), "Elementwise(clamp)");
}

TEST_F(Arithmetic, AScalarThatRaisesTheRankStays) {
  EXPECT_EQ(after({simplify_arithmetic}, {add(input({3}), constant({1, 1}))}), "Elementwise(add)");
}

TEST_F(Arithmetic, StepsJoinOnlyWhereThatRoundsNothing) {
  const auto simplified = [&](Value* y) { return after({simplify_arithmetic}, {y}); };
  EXPECT_EQ(simplified(divide(image(), 41)), "Elementwise(div)");
  EXPECT_EQ(simplified(mul(mul(image(), scalar(7)), scalar(0.3F))), "Elementwise(affine,affine)");
  EXPECT_EQ(simplified(mul(add(image(), scalar(-9)), scalar(3))), "Elementwise(affine,affine)");
  EXPECT_EQ(simplified(add(add(image(), scalar(9)), scalar(-9))), "Elementwise(affine,affine)");
  EXPECT_EQ(simplified(divide(mul(image(), scalar(6)), 6)), "");
}

TEST_F(Arithmetic, WhatIsRoundedLaterIsRewrittenOnlyExactly) {
  Value* y = node(unary(Function::floor), {divide(mul(image(), scalar(6)), 6)});
  EXPECT_EQ(after({simplify_arithmetic}, {y}), "Elementwise(affine,div,floor)");
  y = node(Quantize({{0.1F}, {9}}, DType::u8), {divide(add(image(), scalar(1)), 4)});
  EXPECT_EQ(after({simplify_arithmetic}, {y}), "Elementwise(affine,affine) Quantize");
}

TEST_F(Arithmetic, RecognisesHardSwishInItsSpellings) {
  Value* x = image();
  EXPECT_EQ(recognised({divide(mul(x, ramp(x)), 6)}), "Elementwise(hard_swish)");
  EXPECT_EQ(first<Elementwise>().sources.size(), 4);
  x = free_image(3);
  EXPECT_EQ(recognised({mul(mul(ramp(x), scalar(1.0F / 6)), x)}), "Elementwise(hard_swish)");
  x = image();
  EXPECT_EQ(recognised({mul(divide(x, 6), ramp(x))}), "Elementwise(hard_swish)");
  x = image();
  EXPECT_EQ(recognised({mul(x, node(unary(Function::hard_sigmoid, 1.0F / 6, 0.5F), {x}))}),
            "Elementwise(hard_swish)");
}

TEST_F(Arithmetic, RecognisesHardSwishAfterOtherArithmetic) {
  Value* x = add(mul(image(), scalar(2)), constant({4, 1, 1}));
  EXPECT_EQ(recognised({divide(mul(x, ramp(x)), 6)}),
            "Elementwise(affine) Elementwise(add) Elementwise(hard_swish)");
}

TEST_F(Arithmetic, LookAlikesOfHardSwishKeepTheirConstants) {
  Value* x = image();
  EXPECT_EQ(recognised({mul(x, node(unary(Function::hard_sigmoid, 0.2F, 0.5F), {x}))}),
            "Elementwise(hard_sigmoid) Elementwise(mul)");
  x = image();
  EXPECT_THAT(recognised({divide(mul(x, ramp(x, 2)), 6)}), Not(testing::HasSubstr("hard_swish")));
  x = image();
  EXPECT_EQ(recognised({mul(mul(x, ramp(x)), scalar(0.1666F))}),
            "Elementwise(hard_swish,affine,affine)");
}

TEST_F(Arithmetic, RecognisesSigmoidsAndSilu) {
  EXPECT_EQ(recognised({divide(ramp(image()), 6)}), "Elementwise(hard_sigmoid)");
  EXPECT_EQ(recognised({divide(ramp(image()), 5)}), "Elementwise(affine,clamp,div)");
  EXPECT_EQ(recognised({relu6(divide(add(image(), scalar(3)), 6))}),
            "Elementwise(affine,div,clamp)");
  EXPECT_EQ(recognised({divide(ramp(image(), -900), 6)}), "Elementwise(affine,hard_sigmoid)");
  EXPECT_EQ(recognised({apply(Function::div, scalar(1), logistic_divisor(image()))}),
            "Elementwise(sigmoid)");
  Value* x = image();
  EXPECT_EQ(recognised({mul(node(unary(Function::sigmoid), {x}), x)}), "Elementwise(silu)");
  x = image();
  EXPECT_EQ(recognised({apply(Function::div, x, logistic_divisor(x))}), "Elementwise(silu)");
}

TEST_F(Arithmetic, SiluNeedsOneSourceAndNoSecondUser) {
  Value* x = image();
  Value* sigmoid = node(unary(Function::sigmoid), {x});
  EXPECT_EQ(recognised({mul(x, sigmoid), sigmoid}), "Elementwise(sigmoid) Elementwise(mul)");
  sigmoid = node(unary(Function::sigmoid), {image()});
  EXPECT_EQ(recognised({mul(image(), sigmoid)}), "Elementwise(sigmoid) Elementwise(mul)");
}

TEST_F(Arithmetic, RecognisesPreluAndLeakyRelu) {
  Value* x = image();
  EXPECT_EQ(recognised({add(relu(x), mul(constant({4, 1, 1}), relu(mul(x, scalar(-1)))))}),
            "Elementwise(prelu)");
  x = image();
  EXPECT_EQ(recognised({apply(Function::max, mul(x, scalar(0.2F)), x)}), "Elementwise(leaky_relu)");
  x = image();
  EXPECT_EQ(recognised({apply(Function::max, mul(x, scalar(2)), x)}),
            "Elementwise(affine) Elementwise(max)");
}

TEST_F(Arithmetic, AResidualGateBecomesOneProduct) {
  Value* x = free_image(4);
  EXPECT_EQ(after({fold_residual_gates}, {add(mul(mean(x), x), x)}),
            "Reduce Elementwise(affine) Elementwise(mul)");
  x = image();
  Value* product = mul(x, gate());
  EXPECT_EQ(after({fold_residual_gates}, {add(x, product), product}),
            "Elementwise(mul) Elementwise(add)");
  product = mul(image(), gate());
  EXPECT_EQ(after({fold_residual_gates}, {add(image(), product)}),
            "Elementwise(mul) Elementwise(add)");
}

TEST_F(Arithmetic, TheFullSizeOperandComesFirst) {
  Value* x = image();
  after({order_operands}, {apply(Function::sub, mean(x), x)});
  EXPECT_EQ(first<Elementwise>().inputs[0], x);
  EXPECT_TRUE(first<Elementwise>().as<Elementwise>()->program[0].swapped);
}

TEST_F(Arithmetic, TheLaterConvolutionComesFirstButAResizeBeforeIt) {
  Value* x = image();
  Value* earlier = conv(x, 4);
  Value* later = conv(x, 4);
  after({order_operands}, {add(earlier, later)});
  EXPECT_EQ(first<Elementwise>().inputs[0], later);
  EXPECT_FALSE(first<Elementwise>().as<Elementwise>()->program[0].swapped);

  Value* large = node(Resize(), {input({1, 4, 2, 2}), integers({1, 4, 5, 5})});
  after({order_operands}, {add(conv(image(), 4), large)});
  EXPECT_EQ(first<Elementwise>().inputs[0], large);
}

TEST_F(Arithmetic, AChainBecomesOneNode) {
  Value* y = apply(Function::prelu, mul(image(), constant({4, 1, 1})), constant({4, 1, 1}));
  EXPECT_EQ(after({merge_elementwise}, {relu(add(y, image()))}),
            "Elementwise(mul,prelu,add,clamp)");
}

TEST_F(Arithmetic, AChainStopsAtGatesOutputsBroadcastsAndBytes) {
  Value* x = relu(image());
  EXPECT_EQ(after({merge_elementwise}, {relu(mul(x, gate()))}),
            "Elementwise(clamp) Elementwise(mul) Elementwise(clamp)");
  x = relu(image());
  EXPECT_EQ(after({merge_elementwise}, {relu6(x), x}), "Elementwise(clamp) Elementwise(clamp)");
  x = relu(gate());
  EXPECT_EQ(after({merge_elementwise}, {add(x, image())}), "Elementwise(clamp) Elementwise(add)");
  Elementwise to_bytes;
  to_bytes.output_quantization = Quantization{{0.05F}, {100}};
  EXPECT_EQ(after({merge_elementwise}, {relu(quantized(node(to_bytes, {relu6(image())})))}),
            "Elementwise(clamp) Elementwise(clamp)");
}

/// Normalises over `axes`, and takes the variance over `variance_axes`.
class LayerNorms : public Arithmetic {
 protected:
  Value* spelled_out(Value* x, const Shape& axes, const Shape& variance_axes, float power = 2) {
    Value* centred = apply(Function::sub, x, mean(x, axes));
    Value* variance = mean(apply(Function::pow, centred, scalar(power)), variance_axes);
    return apply(Function::div, centred,
                 node(unary(Function::sqrt), {add(variance, scalar(0.01F))}));
  }
  std::string norms_in(const std::vector<Value*>& outputs) {
    return after({recognise_layer_norms}, outputs);
  }
};

TEST_F(LayerNorms, AreRecognisedWithTheirScaleAndShift) {
  Value* y = spelled_out(input({2, 5, 6}), {-1}, {2});
  EXPECT_EQ(norms_in({add(constant({1, 6}), mul(y, constant({6})))}), "LayerNorm");
  EXPECT_EQ(first<LayerNorm>().sources.size(), 9);
  EXPECT_EQ(norms_in({spelled_out(free_image(4), {2, 3}, {3, 2})}), "LayerNorm");
  EXPECT_EQ(norms_in({spelled_out(image(), {1}, {1})}), "Transpose LayerNorm Transpose");
}

TEST_F(LayerNorms, LeaveOtherScalesAlone) {
  EXPECT_EQ(norms_in({mul(spelled_out(input({6, 6}), {1}, {1}), constant({6, 1}))}),
            "LayerNorm Elementwise(mul)");
  Value* shifted = add(spelled_out(input({5, 6}), {1}, {1}), constant({6}));
  EXPECT_EQ(norms_in({mul(shifted, constant({6}))}), "LayerNorm Elementwise(mul)");
  Value* shared = spelled_out(input({5, 6}), {1}, {1});
  EXPECT_EQ(norms_in({mul(shared, constant({6})), shared}), "LayerNorm Elementwise(mul)");
}

TEST_F(LayerNorms, AreNotSeenInOtherStatistics) {
  const auto has_none = ::testing::Not(::testing::HasSubstr("LayerNorm"));
  EXPECT_THAT(norms_in({spelled_out(image(), {3}, {2})}), has_none);
  EXPECT_THAT(norms_in({spelled_out(image(), {3}, {3}, 4)}), has_none);
}

}  // namespace
}  // namespace dwell::test
