// Elementwise operators between conversions.
#include <gmock/gmock.h>

#include "graph/tensors.h"
#include "ops/math/elementwise.h"
#include "ops/nn/softmax.h"
#include "quantized_builder.h"

namespace dwell::test {
namespace {

const Shape kImage = {1, 4, 24, 24};

std::vector<Function> functions_of(const Graph& graph) {
  std::vector<Function> functions;
  for (const Instruction& step : graph.nodes().back().as<Elementwise>()->program) {
    functions.push_back(step.function);
  }
  return functions;
}

TEST(Tabulate, SpansBranchesAndInnerRoundings) {
  QuantizedBuilder b;
  Value* x = b.real_input(kImage);
  Value* gate = b.rounded(b.node(unary(Function::sigmoid), {x}), 1.0F / 256, -128, DType::i8);
  Value* y = b.add(b.rounded(b.mul(x, gate), 0.011F, 25), b.constant(make_scalar(0.25F)));
  const Graph graph = b.fold({b.quantize(y, 0.012F, 3)}, 0);
  ASSERT_EQ(outline(graph), "Lookup");
  EXPECT_EQ(graph.nodes().back().sources.size(), 9);
}

TEST(Tabulate, KeepsAnInnerValueThatIsAnOutput) {
  QuantizedBuilder b;
  Value* inner = b.quantize(b.node(unary(Function::tanh), {b.real_input(kImage)}), 0.01F, 128);
  Value* outer =
      b.quantize(b.node(unary(Function::exp), {b.dequantize(inner, 0.01F, 128)}), 0.1F, 0);
  EXPECT_EQ(outline(b.fold({inner, outer}, 0)), "Lookup Lookup");
}

TEST(Tabulate, DropsATableThatChangesNothingButKeepsTheParameters) {
  const auto fold_at = [](float scale) {
    QuantizedBuilder b;
    return b.fold({b.quantize(b.relu(b.real_input(kImage, 0.02F, 0)), scale, 0)}, 0);
  };
  EXPECT_EQ(outline(fold_at(0.02F)), "");
  EXPECT_EQ(outline(fold_at(0.020001F)), "Reshape");
  EXPECT_EQ(fold_at(0.020001F).outputs()[0].value->quantization, (Quantization{{0.020001F}, {0}}));
}

TEST(Tabulate, LeavesAConstantThatAddsAxes) {
  QuantizedBuilder b;
  Value* y = b.mul(b.real_input({6}), b.constant(Shape{1, 1}));
  EXPECT_EQ(outline(b.fold({b.quantize(y, 0.02F, 128)}, 1)), "Elementwise");
}

TEST(IntegerArithmetic, AddTakesItsClamp) {
  QuantizedBuilder b;
  Value* y = b.relu6(b.add(b.real_input(kImage), b.real_input(kImage, 0.03F, 17)));
  const Graph graph = b.fold({b.quantize(y, 0.05F, 40)}, 1);
  ASSERT_EQ(outline(graph), "Elementwise");
  EXPECT_EQ(functions_of(graph), (std::vector{Function::add, Function::clamp}));
}

TEST(IntegerArithmetic, StartsFromTheLargerInputAndKeepsTheOrderOfOperands) {
  QuantizedBuilder b;
  Value* gate = b.real_input({1, 4, 1, 1}, 0.004F, 0);
  Value* gated = b.mul(gate, b.real_input(kImage));
  Value* y = b.node(binary(Function::sub), {b.weights({1, 4, 1, 1}, 1), gated});
  const Graph graph = b.fold({b.quantize(y, 0.02F, 128)}, 1);
  ASSERT_EQ(outline(graph), "Elementwise");
  EXPECT_EQ(graph.nodes().back().inputs[0]->shape, kImage);
}

TEST(IntegerArithmetic, LeavesInexactFunctionsInFloat) {
  QuantizedBuilder b;
  Value* sum = b.add(b.real_input(kImage), b.real_input(kImage));
  const Graph graph = b.fold({b.quantize(b.node(unary(Function::tanh), {sum}), 0.01F, 128)}, 1);
  EXPECT_EQ(outline(graph),
            "Elementwise/f32 Elementwise/f32 Elementwise/f32 Elementwise/f32 Elementwise");
}

TEST(IntegerSoftmax, StaysWithinAStepOfFloat) {
  for (const int64_t length : {1, 2, 1001, 20000}) {
    QuantizedBuilder b;
    Value* y = b.node(Softmax(), {b.real_input({3, length}, 0.11F)});
    EXPECT_EQ(outline(b.fold({b.quantize(y, length > 1001 ? 1e-5F : 0.004F, 3)}, 1)), "Softmax");
  }
}

TEST(IntegerSoftmax, TakesInAPositiveFactor) {
  const auto outline_with = [](float factor) {
    QuantizedBuilder b;
    Value* x = b.node(unary(Function::affine, factor, 0.5F), {b.real_input({20, 3})});
    return outline(b.fold({b.quantize(b.node(Softmax(), {x}), 0.004F, 0)}, 1));
  };
  EXPECT_EQ(outline_with(2.5F), "Reshape Softmax");
  EXPECT_EQ(outline_with(-2.5F), "Elementwise/f32 Elementwise/f32 Softmax/f32 Elementwise");
}

TEST(IntegerSoftmax, LeavesAFloatResultAndALogarithm) {
  QuantizedBuilder b;
  Softmax logarithmic;
  logarithmic.logarithm = true;
  Value* x = b.real_input({2, 9});
  const Graph graph =
      b.fold({b.node(Softmax(), {x}), b.quantize(b.node(logarithmic, {x}), 0.06F, 255)}, 1);
  ASSERT_EQ(outline(graph), "Elementwise/f32 Softmax/f32 Softmax/f32 Elementwise");
  EXPECT_EQ(std::next(graph.nodes().begin())->note, "its result is not quantized to 8 bits");
}

/// relu(x) + slopes * relu(-x), where the second ReLU is left to a range that starts at zero.
Graph fold_spelt_prelu(float product_scale, float positive_gain) {
  QuantizedBuilder b;
  Value* x = b.real_input(kImage, 0.02F, 128);
  Value* positive =
      b.rounded(b.node(unary(Function::affine, positive_gain), {b.relu(x)}), 0.01F, 0);
  Value* negative = b.rounded(b.node(unary(Function::affine, -1), {x}), 0.0101F, 0);
  Value* slopes = b.constant(make_tensor<float>({4, 1, 1}, {-0.9F, -0.25F, 0, 0.4F}));
  Value* product = b.rounded(b.mul(negative, slopes), product_scale, 170);
  return b.fold({b.quantize(b.add(positive, product), 0.021F, 125)}, 1);
}

TEST(CollapsePrelus, FindsTheSlopes) {
  const Graph graph = fold_spelt_prelu(0.014F, 1);
  ASSERT_EQ(outline(graph), "Elementwise");
  EXPECT_EQ(functions_of(graph), std::vector{Function::prelu});
}

TEST(CollapsePrelus, KeepsAnInnerSaturation) {
  const Graph graph = fold_spelt_prelu(0.007F, 1);
  ASSERT_EQ(outline(graph), "Elementwise");
  EXPECT_EQ(functions_of(graph), (std::vector{Function::max, Function::prelu}));
}

TEST(CollapsePrelus, LeavesALookAlike) {
  EXPECT_EQ(outline(fold_spelt_prelu(0.014F, 0.9F)), "Lookup Lookup Elementwise Elementwise");
}

}  // namespace
}  // namespace dwell::test
