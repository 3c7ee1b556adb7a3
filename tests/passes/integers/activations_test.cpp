#include "graph/tensors.h"
#include "ops/math/elementwise.h"
#include "ops/nn/conv.h"
#include "passes/checks.h"
#include "passes/list.h"

namespace dwell::test {
namespace {

class IntegerSums : public PassTest {
 protected:
  Value* sum(const ConvOptions& options = {}) {
    Value* bytes = byte_conv(byte_input({2, 3, 6, 6}), 4, options);
    Conv op = *bytes->producer->as<Conv>();
    op.dequantizes = true;
    return node(op, bytes->producer->inputs);
  }
  Value* rounded(Program program, std::vector<Value*> inputs) {
    Elementwise op(std::move(program));
    op.output_quantization = Quantization{{0.05F}, {100}};
    return quantized(node(op, std::move(inputs)));
  }
  Value* per_channel() { return constant({1, 4, 1, 1}, 0.5F, 2); }
  static Instruction with(Function function, int operand) {
    return {.function = function, .operand = operand};
  }
  std::string fused(const std::vector<Value*>& outputs) {
    return after({passes::fuse_activations}, outputs);
  }
};

TEST_F(IntegerSums, TakeTheirBiasActivationAndRounding) {
  using enum Function;
  EXPECT_EQ(fused({rounded({with(Function::add, 1), {silu}}, {sum(), per_channel()})}),
            "Conv(add,silu)");
  EXPECT_EQ(first<Conv>().output()->dtype, DType::u8);
  EXPECT_EQ(fused({rounded({{gelu}, with(div, 1), {round}, with(Function::add, 2)},
                           {sum(), per_channel(), per_channel()})}),
            "Conv(gelu,div,round,add)");
  EXPECT_EQ(fused({node(binary(Function::add), {sum(), per_channel()})}), "Conv(add)");
  EXPECT_EQ(fused({rounded({with(Function::add, 1), {clamp, 0, 6}, {affine, 3}},
                           {sum(), input({2, 4, 6, 6})})}),
            "Conv(add,clamp,affine)");
}

TEST_F(IntegerSums, TakeNothingThatTheirKernelsCannotFinish) {
  using enum Function;
  EXPECT_EQ(fused({rounded({{tanh}}, {sum()})}), "Conv Elementwise(tanh)");
  EXPECT_EQ(fused({rounded({{silu}, {silu}}, {sum()})}), "Conv Elementwise(silu,silu)");
  EXPECT_EQ(fused({rounded({with(Function::mul, 1), {round}}, {sum(), per_channel()})}),
            "Conv Elementwise(mul,round)");
  EXPECT_EQ(fused({rounded({with(Function::add, 1)}, {sum(), input({2, 4, 6, 1})})}),
            "Conv Elementwise(add)");
  EXPECT_EQ(fused({rounded({with(Function::add, 1)}, {sum(), byte_input({2, 4, 6, 6})})}),
            "Conv Elementwise(add)");
  EXPECT_EQ(fused({rounded({{affine, 3, 1}}, {sum()})}), "Conv Elementwise(affine)");
  EXPECT_EQ(fused({node(unary(affine, 3), {sum()})}), "Conv Elementwise(affine)");
  Value* shown = sum();
  EXPECT_EQ(fused({rounded({{silu}}, {shown}), shown}), "Conv Elementwise(silu)");
}

TEST_F(IntegerSums, AreMarkedAsSmallOnlyForWinogradsWindow) {
  for (const int64_t stride : {1, 2}) {
    after({passes::mark_small_sums}, {sum({.size = 3, .stride = stride})});
    EXPECT_EQ(first<Conv>().as<Conv>()->small_sums, stride == 1);
  }
  Value* deep = byte_conv(byte_input({1, 2000, 3, 3}), 2, {.size = 3});
  after({passes::mark_small_sums}, {deep});
  EXPECT_FALSE(first<Conv>().as<Conv>()->small_sums);
}

}  // namespace
}  // namespace dwell::test
