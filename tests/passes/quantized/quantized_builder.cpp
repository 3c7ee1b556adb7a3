#include "quantized_builder.h"

#include <cstdlib>

#include "graph/tensors.h"
#include "ops/interpret.h"
#include "ops/math/quantize.h"
#include "ops/nn/conv.h"
#include "passes/passes.h"
#include "support/compare.h"

namespace dwell::test {
namespace {

int64_t steps_apart(const Tensor& a, const Tensor& b) {
  const std::vector<int64_t> left = to_vector<int64_t>(a);
  const std::vector<int64_t> right = to_vector<int64_t>(b);
  int64_t largest = 0;
  for (size_t index = 0; index < left.size(); ++index) {
    largest = std::max(largest, std::abs(left[index] - right.at(index)));
  }
  return largest;
}

}  // namespace

Value* QuantizedBuilder::quantize(Value* real, float scale, int32_t zero_point, DType dtype) {
  return node(Quantize({{scale}, {zero_point}}, dtype), {real});
}

Value* QuantizedBuilder::dequantize(Value* stored, float scale, int32_t zero_point) {
  return node(Dequantize({{scale}, {zero_point}}), {stored});
}

Value* QuantizedBuilder::rounded(Value* real, float scale, int32_t zero_point, DType dtype) {
  return dequantize(quantize(real, scale, zero_point, dtype), scale, zero_point);
}

Value* QuantizedBuilder::real_input(Shape shape, float scale, int32_t zero_point) {
  return dequantize(input(std::move(shape), DType::u8), scale, zero_point);
}

Value* QuantizedBuilder::weights(const Shape& shape, int axis) {
  Quantization parameters{.zero_points = std::vector<int32_t>(shape[axis]), .axis = axis};
  for (int64_t index = 0; index < shape[axis]; ++index) {
    parameters.scales.push_back(random.real(0.001F, 0.005F));
  }
  return node(Dequantize(parameters), {constant(random.tensor(DType::i8, shape))});
}

Value* QuantizedBuilder::pointwise(Value* x, int64_t channels, Value* bias) {
  return node(Conv(), {x, weights({channels, x->shape[1], 1, 1}), bias});
}

Graph QuantizedBuilder::fold(const std::vector<Value*>& outputs, int steps) {
  Graph folded = finish(outputs);
  const std::vector<Tensor> inputs = random_inputs(folded, random);
  const std::vector<Tensor> expected = interpret(folded, inputs);
  run_passes(folded, {.optimize = false});
  const std::vector<Tensor> actual = interpret(folded, inputs);
  for (size_t index = 0; index < expected.size(); ++index) {
    if (steps == 0 || is_float(expected[index].dtype())) {
      EXPECT_TRUE(matches(actual[index], expected[index]));
    } else {
      EXPECT_EQ(actual[index].dtype(), expected[index].dtype());
      EXPECT_EQ(actual[index].shape(), expected[index].shape());
      EXPECT_LE(steps_apart(actual[index], expected[index]), steps);
    }
  }
  return folded;
}

std::string outline(const Graph& graph) {
  std::string names;
  for (const Node& node : graph.nodes()) {
    if (node.as<Dequantize>() != nullptr && node.inputs[0]->constant) continue;
    names += text(names.empty() ? "" : " ", node.op->name(),
                  node.output()->dtype == DType::f32 ? "/f32" : "");
  }
  return names;
}

}  // namespace dwell::test
