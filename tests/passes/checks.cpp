#include "passes/checks.h"

#include <utility>

#include "graph/print.h"
#include "graph/tensors.h"
#include "graph/verify.h"
#include "ops/interpret.h"
#include "ops/math/elementwise.h"
#include "ops/nn/conv.h"
#include "passes/passes.h"
#include "support/compare.h"

namespace dwell::test {
namespace {

std::string functions_of(const Node& node) {
  std::string names;
  for (const Instruction& step : program_of(node)) {
    const std::string call = to_string(Program{step});
    names += (names.empty() ? "(" : ",") + call.substr(0, call.find('('));
  }
  return names.empty() ? names : names + ")";
}

}  // namespace

std::string summary(const Graph& graph) {
  std::string result;
  for (const Node& node : graph.nodes()) {
    result += text(result.empty() ? "" : " ", node.op->name(), functions_of(node));
  }
  return result;
}

void expect_same_results(const Graph& actual, const Graph& expected,
                         const std::vector<Tensor>& inputs, double tolerance) {
  const std::vector<Tensor> results = interpret(actual, inputs);
  const std::vector<Tensor> wanted = interpret(expected, inputs);
  ASSERT_EQ(results.size(), wanted.size());
  for (size_t index = 0; index < results.size(); ++index) {
    EXPECT_EQ(actual.outputs()[index].name, expected.outputs()[index].name);
    EXPECT_EQ(actual.outputs()[index].value->quantization,
              expected.outputs()[index].value->quantization);
    EXPECT_TRUE(matches(results[index], wanted[index], tolerance)) << to_text(actual);
  }
}

void PassTest::start(const std::vector<Value*>& outputs) {
  result = finish(outputs);
  graph = Graph();
  result.sweep();
  original_ = result.clone();
}

std::string PassTest::check() {
  std::vector<Tensor> inputs;
  for (const Value* value : result.inputs()) {
    Shape shape = value->shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (is_free(shape[axis])) shape[axis] = axis == 0 ? 2 : 8;
    }
    // Wide enough to reach both bends of a hard swish.
    inputs.push_back(value->dtype == DType::f32 ? random.floats(shape, -5, 5)
                                                : random.tensor(value->dtype, shape));
  }
  expect_same_results(result, original_, inputs);
  return summary(result);
}

std::string PassTest::after(const std::vector<PassFunction>& passes,
                            const std::vector<Value*>& outputs) {
  start(outputs);
  for (const PassFunction pass : passes) {
    pass(result);
    result.sweep();
    result.infer();
    verify(result);
  }
  return check();
}

std::string PassTest::optimized(const std::vector<Value*>& outputs) {
  start(outputs);
  run_passes(result, {});
  return check();
}

Value* PassTest::scalar(float number) { return constant(make_scalar(number)); }

Value* PassTest::free_image(int64_t channels) {
  return input({new_free_size(), channels, new_free_size(), new_free_size()});
}

Value* PassTest::quantized(Value* value, float scale, int32_t zero_point) {
  value->quantization = Quantization{{scale}, {zero_point}};
  return value;
}

Value* PassTest::byte_input(Shape shape) { return quantized(input(std::move(shape), DType::u8)); }

Value* PassTest::byte_conv(Value* x, int64_t channels, const ConvOptions& options) {
  const int64_t pad = options.pad.value_or(options.size / 2);
  const WindowAxis axis = {options.size, options.stride, 1, pad, pad};
  Conv op;
  op.window.axes = {axis, axis};
  op.groups = options.groups;
  op.transposed = options.transposed;
  Value* weights =
      constant(random.tensor(DType::i8, {channels, x->shape[1] / op.groups, axis.size, axis.size}));
  weights->quantization = Quantization{to_vector<float>(random.floats({channels}, 0.001F, 0.003F)),
                                       std::vector<int32_t>(channels)};
  Value* bias = constant(random.integers(DType::i32, {channels}, -3000, 3000));
  return quantized(node(std::move(op), {x, weights, bias}));
}

Value* PassTest::lookup(Value* x, float scale) {
  Lookup op;
  for (uint8_t& entry : op.table) entry = static_cast<uint8_t>(random.integer(0, 255));
  return quantized(node(op, {x}), scale);
}

}  // namespace dwell::test
