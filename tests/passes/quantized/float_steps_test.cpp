// Float steps between an 8-bit sum and the next rounding.
#include "graph/tensors.h"
#include "ops/interpret.h"
#include "ops/math/elementwise.h"
#include "ops/math/quantize.h"
#include "ops/nn/conv.h"
#include "passes/checks.h"
#include "passes/passes.h"
#include "quantized_builder.h"

namespace dwell::test {
namespace {

class FloatSteps : public ::testing::Test, public QuantizedBuilder {
 protected:
  static constexpr int64_t kChannels = 8;

  Value* image() { return real_input({1, kChannels, 6, 6}); }
  Value* sum() { return pointwise(image(), kChannels); }
  Value* silu(Value* x) { return mul(x, node(unary(Function::sigmoid), {x})); }
  Value* in_steps(Value* x) { return mul(x, constant({kChannels, 1, 1}, 10, 40)); }

  /// Expects the bytes of the integer form, and returns the summary.
  std::string optimized(Value* output) {
    Graph integer_form = finish({output});
    Graph whole = integer_form.clone();
    run_passes(integer_form, {.optimize = false});
    run_passes(whole, {});
    expect_same_results(whole, integer_form, random_inputs(whole, random));
    return summary(whole);
  }
};

TEST_F(FloatSteps, ASpelledOutActivationJoinsItsLayer) {
  EXPECT_EQ(optimized(quantize(in_steps(silu(sum())), 1, 9)), "Conv(silu,mul)");
}

TEST_F(FloatSteps, SoDoesAZeroPointForEachChannel) {
  const Quantization own = {std::vector<float>(kChannels, 1), {9, 1, 20, 0, 7, 99, 3, 5}, 1};
  Value* x = node(Dequantize(own), {node(Quantize(own, DType::u8), {in_steps(silu(sum()))})});
  Conv depthwise;
  depthwise.groups = kChannels;
  EXPECT_EQ(optimized(node(depthwise, {x, weights({kChannels, 1, 1, 1})})),
            "Conv(silu,mul,round,add) Conv");
}

TEST_F(FloatSteps, AGateIsComputedOnceAndAppliedOnTheWayToBytes) {
  Value* x = sum();
  Value* gate = node(unary(Function::hard_sigmoid, 0.2F, 0.5F), {mean(x)});
  EXPECT_EQ(optimized(quantize(in_steps(mul(gate, x)), 1, 9)),
            "Conv Reduce Elementwise(hard_sigmoid) Elementwise(mul,mul)");
}

TEST_F(FloatSteps, StayAsWrittenWhereSumsMayBeExact) {
  const Tensor stored = random.tensor(DType::i8, {kChannels, kChannels, 1, 1});
  Value* x = node(Conv(), {image(), dequantize(constant(stored), 0.0078125F, 0)});
  EXPECT_EQ(optimized(quantize(in_steps(silu(x)), 1, 9)), "Conv Elementwise(sigmoid,mul,mul)");
}

TEST_F(FloatSteps, StayAsWrittenAheadOfAnotherDecision) {
  Value* whole = node(unary(Function::floor), {silu(sum())});
  EXPECT_EQ(optimized(quantize(in_steps(whole), 1, 9)), "Conv Elementwise(sigmoid,mul,floor,mul)");
}

}  // namespace
}  // namespace dwell::test
