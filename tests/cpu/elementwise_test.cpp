#include "ops/math/elementwise.h"

#include <cmath>

#include "cpu/harness.h"
#include "cpu/kernels/program.h"
#include "cpu/memory.h"
#include "graph/tensors.h"
#include "ops/math/cast.h"
#include "support/cases.h"
#include "support/compare.h"

namespace dwell::test {
namespace {

Function random_exact_function(Random& random) {
  const auto function = static_cast<Function>(random.integer(0, static_cast<int>(Function::prelu)));
  return is_exact(function) ? function : random.pick({Function::add, Function::mul});
}

/// A shape that broadcasts to `shape`.
Shape operand_shape(Shape shape, Random& random) {
  if (random.chance(0.35)) return shape;
  if (shape.size() == 4 && random.chance())
    return {random.pick({int64_t{1}, shape[0]}), shape[1], 1, 1};
  for (int64_t& size : shape) size = random.chance() ? 1 : size;
  if (random.chance(0.3)) {
    shape.erase(shape.begin(), shape.begin() + random.integer(0, std::ssize(shape)));
  }
  return shape;
}

KernelNames check_exact_program(const Shape& shape, Random& random) {
  Graph graph;
  CheckOptions options{.tolerance = 0};
  const auto add_operand = [&](const Shape& own) {
    const DType dtype = random.pick({DType::f32, DType::u8});
    add_random_input(graph, dtype, own, random);
    options.inputs.push_back(dtype == DType::f32 ? floats_with_specials(own, random, 4)
                                                 : random.tensor(dtype, own));
    return static_cast<int>(options.inputs.size()) - 1;
  };
  add_operand(random.chance(0.85) ? shape : operand_shape(shape, random));
  Elementwise op;
  op.program.resize(random.integer(0, 3));
  for (Instruction& step : op.program) {
    step = {random_exact_function(random), random.real(-2, 0.5F), random.real(0.5F, 2)};
    if (!is_binary(step.function)) continue;
    step.operand = add_operand(operand_shape(shape, random));
    step.swapped = random.chance();
  }
  if (random.chance()) op.output_quantization = random_quantization(random);
  op.divides = op.output_quantization && random.chance();
  graph.add(op, graph.inputs())->quantization = op.output_quantization;
  return check_kernels(graph, random, options);
}

TEST(Elementwise, ExactProgramsOnImages) {
  Random random(1);
  KernelNames ran;
  for (int round = 0; round < cases(200); ++round) {
    const int64_t channels = random.pick<int64_t>({1, 3, 16, 24, random.integer(2, 150)});
    ran.merge(check_exact_program(
        {random.integer(1, 2), channels, random.integer(1, 4), random.integer(1, 11)}, random));
  }
  EXPECT_TRUE(covers(ran, "elementwise"));
}

TEST(Elementwise, NarrowImagesWithManyPixels) {
  Random random(2);
  for (int round = 0; round < cases(30); ++round) {
    const Shape shape = {1, random.pick({2, 3, 6, 8, 24}), 23, random.integer(23, 30)};
    EXPECT_TRUE(covers(check_exact_program(shape, random), "elementwise_planar"));
  }
}

TEST(Elementwise, BytesByAFactorPerChannel) {
  Random random(10);
  for (const int64_t channels : {3, 16, 24, 48, 64, 91, 2048, 2049}) {
    for (const Function function : {Function::mul, Function::prelu}) {
      for (const DType factors : {DType::u8, DType::f32}) {
        Graph graph;
        const int64_t side = channels < 16 ? 23 : (channels < 64 ? 9 : 2);
        add_random_input(graph, DType::u8, {2, channels, side, side}, random);
        add_random_input(graph, factors, {random.integer(1, 2), channels, 1, 1}, random);
        Elementwise op = binary(function);
        op.program[0].swapped = random.chance(0.2);
        op.output_quantization = random_quantization(random);
        graph.add(op, graph.inputs())->quantization = op.output_quantization;
        EXPECT_TRUE(covers(check_kernels(graph, random), "elementwise"));
      }
    }
  }
}

TEST(Elementwise, FloatsToBytesByFactorsPerChannel) {
  Random random(11);
  for (const int64_t channels : {3, 24, 64, 91, 2048, 2049}) {
    for (const int steps : {1, 2, 3}) {
      Graph graph;
      const int64_t side = channels < 16 ? 23 : (channels < 64 ? 9 : 2);
      const Shape shape = {2, channels, side, side};
      graph.add_input("x", DType::f32, shape);
      Elementwise op;
      for (int step = 1; step <= steps; ++step) {
        graph.add_input("factors", DType::f32, {random.integer(1, 2), channels, 1, 1});
        op.program.push_back({.function = Function::mul, .operand = step});
      }
      op.output_quantization = random_quantization(random);
      graph.add(op, graph.inputs())->quantization = op.output_quantization;
      const CheckOptions options{.tolerance = 0,
                                 .inputs = {floats_with_specials(shape, random, 9)}};
      EXPECT_TRUE(covers(check_kernels(graph, random, options), "elementwise"));
    }
  }
}

TEST(Elementwise, OtherRanks) {
  Random random(3);
  for (int round = 0; round < cases(150); ++round) {
    Shape shape(random.pick({0, 1, 2, 3, 3, 5}));
    for (int64_t& size : shape) size = random.integer(1, 4);
    if (!shape.empty()) shape[random.integer(0, std::ssize(shape) - 1)] = random.integer(1, 200);
    EXPECT_TRUE(covers(check_exact_program(shape, random), "elementwise_planar"));
  }
}

TEST(Elementwise, LargeEnoughToShare) {
  Random random(4);
  for (int round = 0; round < cases(12); ++round) {
    const Shape shape = random.pick({Shape{1, 20001, 2}, Shape{3, 14001}, Shape{5, 70, 130}});
    EXPECT_TRUE(covers(check_exact_program(shape, random), "elementwise_planar"));
  }
}

TEST(Elementwise, ApproximateFunctions) {
  using enum Function;
  Random random(5);
  for (const Function function : {sigmoid, silu, softplus, tanh, exp, expm1, log, erf, pow}) {
    // The tolerance is relative to the largest result, so small arguments get their own turns.
    for (const float bound : {0.001F, 0.3F, 1.F, 6.F, 15.F}) {
      const Shape shape = {1, 37, 3, 5};
      Graph graph;
      graph.add_input("x", DType::f32, shape);
      if (function == pow) graph.add_input("y", DType::f32, shape);
      graph.add(function == pow ? binary(function) : unary(function), graph.inputs());
      const CheckOptions options{.tolerance = 1.5e-6,
                                 .inputs = {floats_with_specials(shape, random, bound)}};
      EXPECT_TRUE(covers(check_kernels(graph, random, options), "elementwise"));
    }
  }
}

TEST(Elementwise, SquaresAndCubesExactly) {
  Random random(9);
  for (const float exponent : {2.F, 3.F}) {
    Graph graph;
    graph.add(binary(Function::pow), {graph.add_input("x", DType::f32, {1, 37, 3, 5}),
                                      graph.add_constant(make_scalar(exponent))});
    const Tensor x = cast(random.integers(DType::i32, {1, 37, 3, 5}, -250, 250), DType::f32);
    EXPECT_TRUE(
        covers(check_kernels(graph, random, {.tolerance = 0, .inputs = {x}}), "elementwise"));
  }
}

TEST(Elementwise, SaturatesFarFromZero) {
  Random random(6);
  const Tensor far = make_tensor<float>({-1e30F, -200, -90, 90, 200, 1e30F});
  Elementwise quantize;
  quantize.output_quantization = random_quantization(random);
  for (const Elementwise& op :
       {unary(Function::sigmoid), unary(Function::tanh), unary(Function::erf), quantize}) {
    Graph graph;
    graph.add(op, {graph.add_input("x", DType::f32, far.shape())})->quantization =
        op.output_quantization;
    EXPECT_TRUE(covers(check_kernels(graph, random, {.tolerance = 1e-7, .inputs = {far}}),
                       "elementwise_planar"));
  }
}

TEST(Elementwise, LeavesPlainIntegersToTheReference) {
  Random random(7);
  Graph graph;
  Value* x = graph.add_input("x", DType::u8, {1, 4, 2, 2});
  graph.add(binary(Function::max), {x, x});
  EXPECT_TRUE(check_kernels(graph, random).empty());
}

TEST(EpilogueStage, AddsAnOperandWithFewerChannels) {
  Random random(8);
  const Shape shape = {1, 29, 3, 5};
  const Program program = {{.function = Function::add, .operand = 0, .zero_extended = true},
                           {.function = Function::abs}};
  Graph graph;
  const Node& node = *graph.add(Elementwise(), {graph.add_input("x", DType::f32, shape)})->producer;
  cpu::Context context(cpu::TargetSet::detect(), 1);
  for (const Layout layout : {Layout::channels_last, Layout::blocked8, Layout::planar}) {
    for (const int64_t channels : {1, 12, 29}) {
      const Tensor x = random.floats(shape);
      const Tensor y = random.floats({1, channels, 3, 5});
      const PlacedTensor output(Descriptor::dense(DType::f32, x.shape(), layout));
      const PlacedTensor operand(Descriptor::dense(DType::f32, y.shape(), layout));
      output.write(x);
      operand.write(y);
      const auto rows = [](const PlacedTensor& tensor) {
        cpu::Rows result = cpu::Rows::of(tensor.descriptor());
        result.data = tensor.buffer();
        return result;
      };
      const Call call{nullptr, &node, layout, {operand.descriptor()}, {output.descriptor()}};
      const auto stage = cpu::make_epilogue_stage(program, call, context);
      const GuardedBytes scratch(round_up(stage->scratch_bytes(), 64));
      stage->compute(std::array{rows(operand)}, rows(output), {{0, 3}, {0, 29}}, scratch.data());

      std::vector<float> expected = to_vector<float>(x);
      for (size_t at = 0; at < expected.size(); ++at) {
        expected[at] = std::abs(expected[at] + (at < y.size() ? y.elements<float>()[at] : 0));
      }
      EXPECT_TRUE(matches(output.read(), make_tensor(shape, expected), 0)) << name_of(layout);
    }
  }
}

TEST(Lookup, MatchesTheReference) {
  Random random(9);
  KernelNames ran;
  for (int round = 0; round < cases(40); ++round) {
    Lookup lookup;
    for (uint8_t& entry : lookup.table) entry = static_cast<uint8_t>(random.integer(0, 255));
    lookup.output_type = random.pick({DType::u8, DType::i8});
    Shape shape = {random.integer(1, 2), random.integer(1, 90), random.integer(1, 4),
                   random.integer(1, 9)};
    if (random.chance(0.3)) shape.resize(random.integer(0, 3));
    Graph graph;
    graph.add(lookup, {graph.add_input("x", random.pick({DType::u8, DType::i8}), shape)});
    ran.merge(check_kernels(graph, random));
  }
  EXPECT_TRUE(covers(ran, "lookup"));
}

}  // namespace
}  // namespace dwell::test
