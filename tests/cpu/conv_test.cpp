#include <gtest/gtest.h>

#include <algorithm>
#include "cpu/harness.h"
#include "cpu/random_conv.h"
#include "ops/nn/conv.h"
#include "support/cases.h"

namespace dwell::test {
namespace {

/// Checks `count` convolutions that `describe` draws, and returns the kernels that ran.
template <class Describe>
KernelNames check_many(uint32_t seed, int count, Describe describe,
                       const CheckOptions& options = {}) {
  Random random(seed);
  KernelNames ran;
  for (int trial = 0; trial < count && !::testing::Test::HasFailure(); ++trial) {
    const Graph graph = make_conv(describe(random), random);
    SCOPED_TRACE(trial);
    ran.merge(check_kernels(graph, random, options));
  }
  return ran;
}

ConvCase pointwise(DType dtype, Random& random) {
  ConvCase conv{.dtype = dtype, .inputs = random.integer(1, 70), .outputs = random.integer(1, 90)};
  conv.pieces = random.chance(0.3) ? std::min(random.integer(2, 4), conv.inputs) : 1;
  return conv;
}

ConvCase fully_connected(DType dtype, Random& random) {
  ConvCase conv = pointwise(dtype, random);
  conv.fully_connected = true;
  return conv;
}

ConvCase dense(DType dtype, Random& random) {
  return {.dtype = dtype,
          .groups = random.pick({1, 1, 2, 3}),
          .inputs = random.pick({1, 2, 3, 3, 4, 7, 17}),
          .outputs = random.integer(1, 40),
          .axes = {random_axis(random), random_axis(random)},
          .transposed = random.chance(0.35)};
}

ConvCase tuned_depthwise(DType dtype, Random& random) {
  const int64_t size = random.pick({3, 5, 7});
  const WindowAxis columns{size, random.integer(1, 2), 1, random.integer(0, size / 2),
                           random.integer(0, size / 2)};
  return {.dtype = dtype,
          .groups = random.integer(1, dtype == DType::f32 ? 40 : 150),
          .axes = {random.chance() ? columns : random_axis(random), columns}};
}

ConvCase any_depthwise(DType dtype, Random& random) {
  return {.dtype = dtype,
          .groups = random.integer(1, 40),
          .outputs = random.pick({1, 1, 2, 3}),
          .axes = {random_axis(random), random_axis(random)},
          .transposed = random.chance(0.35)};
}

class ConvKernels : public ::testing::TestWithParam<DType> {
 protected:
  static std::string family(const std::string& name) {
    return name + (GetParam() == DType::f32 ? "_f32" : "_int8");
  }
  static KernelNames check(int count, ConvCase (*describe)(DType, Random&), int least = 4) {
    return check_many(count, cases(count, least),
                      [=](Random& random) { return describe(GetParam(), random); });
  }
};

TEST_P(ConvKernels, Pointwise) { EXPECT_TRUE(covers(check(60, pointwise), family("pointwise"))); }

TEST_P(ConvKernels, FullyConnected) {
  EXPECT_TRUE(covers(check(20, fully_connected), family("fully_connected")));
}

TEST_P(ConvKernels, DenseGroupedAndTransposed) {
  EXPECT_TRUE(covers(check(90, dense), family("conv")));
}

TEST_P(ConvKernels, TunedDepthwise) {
  const KernelNames ran = check(60, tuned_depthwise, 30);
  for (const char* window : {"3s1", "3s2", "5s1", "5s2", "7s1", "7s2"}) {
    EXPECT_TRUE(covers(ran, family(std::string("depthwise") + window)));
  }
}

TEST_P(ConvKernels, AnyDepthwise) {
  EXPECT_TRUE(covers(check(50, any_depthwise), family("depthwise")));
}

INSTANTIATE_TEST_SUITE_P(Types, ConvKernels, ::testing::Values(DType::f32, DType::u8),
                         [](const auto& test) { return std::string(name_of(test.param)); });

TEST(ConvKernelsFloat, FedWeightsAndBiases) {
  Random random(12);
  KernelNames ran;
  for (int trial = 0; trial < cases(40); ++trial) {
    const Graph constant =
        make_conv(random.pick({dense, pointwise, any_depthwise})(DType::f32, random), random);
    const Node& conv = constant.nodes().front();
    Graph graph;
    std::vector<Value*> inputs;
    for (const Value* input : conv.inputs) {
      const bool is_fed =
          inputs.size() == Conv::kWeights || (inputs.size() == Conv::kBias && random.chance());
      inputs.push_back(input == nullptr ? nullptr
                       : is_fed         ? graph.add_input("", DType::f32, input->shape)
                                        : graph.add_twin(*input));
    }
    graph.add_twin(conv, inputs);
    ran.merge(check_kernels(graph, random));
  }
  EXPECT_TRUE(covers(ran, "fed_conv"));
}

ConvCase dense_3x3(Random& random) {
  const auto axis = [&] { return WindowAxis{3, 1, 1, random.integer(0, 3), random.integer(0, 3)}; };
  return {.inputs = random.integer(16, 40),
          .outputs = random.integer(16, 60),
          .axes = {axis(), axis()}};
}

TEST(ConvKernelsFloat, Winograd) {
  EXPECT_TRUE(covers(check_many(3, cases(20), dense_3x3), "winograd_f32"));
}

TEST(ConvKernelsFloat, WinogradOnUnevenTiles) {
  Random random(4);
  for (int trial = 0; trial < cases(12); ++trial) {
    const Graph graph = make_conv(dense_3x3(random), random);
    const Shape& shape = graph.inputs()[0]->shape;
    Tensor image = random.floats(shape);
    // Pixels of zeros send their tiles the plain way, without adding to the tolerance.
    const size_t pixels = shape[2] * shape[3];
    for (size_t index = 0; float& element : image.elements<float>()) {
      if (index++ % pixels % 29 == 0) element = 0;
    }
    EXPECT_TRUE(covers(check_kernels(graph, random, {.inputs = {image}}), "winograd_f32"));
  }
}

TEST(ConvKernelsFloat, LongSums) {
  const auto deep = [](Random& random) {
    ConvCase conv = random.chance() ? pointwise(DType::f32, random) : dense_3x3(random);
    conv.inputs = random.integer(2100, 2700) / conv.axes[0].size / conv.axes[1].size;
    return conv;
  };
  const KernelNames ran = check_many(5, cases(6, 3), deep);
  EXPECT_TRUE(covers(ran, "pointwise_f32"));
  EXPECT_TRUE(covers(ran, "conv_f32"));
  const auto wide = [](Random& random) {
    const auto axis = [&] {
      return WindowAxis{47, random.integer(1, 2), 1, random.integer(0, 23), random.integer(0, 23)};
    };
    return ConvCase{.groups = random.integer(1, 20), .axes = {axis(), axis()}};
  };
  EXPECT_TRUE(covers(check_many(6, cases(3), wide), "long_depthwise_f32"));
}

TEST(ConvKernels8Bit, ExtremesDoNotSaturateOnTheWay) {
  Random random(7);
  for (const auto describe : {pointwise, dense, tuned_depthwise, any_depthwise}) {
    for (const Extremes extremes :
         {Extremes{255, 0, DType::i8, -128, 0}, Extremes{255, 0, DType::i8, 127, 0},
          Extremes{0, 255, DType::i8, -128, 127}, Extremes{255, 0, DType::u8, 255, 0},
          Extremes{255, 0, DType::u8, 0, 255}, Extremes{0, 255, DType::u8, 255, 0}}) {
      ConvCase conv = describe(DType::u8, random);
      conv.extremes = extremes;
      const Graph graph = make_conv(conv, random);
      CheckOptions options;
      for (const Value* input : graph.inputs()) {
        options.inputs.push_back(
            random.integers(DType::u8, input->shape, extremes.input, extremes.input));
      }
      EXPECT_FALSE(check_kernels(graph, random, options).empty());
    }
  }
}

TEST(ConvKernels8Bit, ChannelsThatFillWholeTiles) {
  const auto describe = [](Random& random) {
    ConvCase conv{
        .dtype = DType::u8, .inputs = 64 * random.integer(1, 5), .outputs = random.integer(1, 200)};
    if (random.chance(0.3)) conv.axes = {WindowAxis{3, 1, 1, 1, 1}, WindowAxis{3, 2, 1, 1, 1}};
    return conv;
  };
  EXPECT_TRUE(covers(check_many(11, cases(10), describe), "pointwise_int8"));
}

TEST(ConvKernels8Bit, HugeScalesSaturateTheRightWay) {
  for (const auto describe : {pointwise, tuned_depthwise}) {
    const KernelNames ran = check_many(8, cases(8, 2), [=](Random& random) {
      ConvCase conv = describe(DType::u8, random);
      conv.gain = random.pick({3e3F, 1e9F, 1e20F});
      return conv;
    });
    EXPECT_FALSE(ran.empty());
  }
}

TEST(ConvKernels8Bit, SumsCanLeaveAsFloats) {
  for (const auto& [describe, family] : {std::pair(&pointwise, "pointwise_int8"),
                                         {&fully_connected, "fully_connected_int8"},
                                         {&dense, "conv_int8"},
                                         {&tuned_depthwise, "depthwise_int8"},
                                         {&any_depthwise, "depthwise_int8"}}) {
    const auto dequantizing = [draw = describe](Random& random) {
      ConvCase conv = draw(DType::u8, random);
      conv.dequantizes = true;
      conv.gain = random.pick({1e-3F, 1e4F});
      return conv;
    };
    EXPECT_TRUE(covers(check_many(9, 8, dequantizing, {.tolerance = 0}), family));
  }
}

TEST(ConvKernelsBf16, StayWithinTheRoundingOfTheirInputs) {
  const auto rounds = [](const auto& kernel) { return kernel->lowers_precision(); };
  if (std::ranges::none_of(all_kernels(), rounds)) GTEST_SKIP() << "no kernel for bf16";
  // Inputs and weights each keep 8 significant bits.
  const CheckOptions options{.tolerance = 2e-2, .precision = Precision::bf16};
  const auto plain = [](auto describe) {
    return [=](Random& random) {
      ConvCase conv = describe(DType::f32, random);
      conv.with_epilogue = false;
      return conv;
    };
  };
  EXPECT_TRUE(covers(check_many(1, 25, plain(pointwise), options), "pointwise_bf16"));
  EXPECT_TRUE(covers(check_many(3, 5, plain(fully_connected), options), "fully_connected_bf16"));
  EXPECT_TRUE(covers(check_many(2, 40, plain(dense), options), "conv_bf16"));
  const auto deep = [](DType dtype, Random&) { return ConvCase{dtype, 1, 4301, 70}; };
  EXPECT_TRUE(covers(check_many(4, 2, plain(deep), options), "pointwise_bf16"));
}

}  // namespace
}  // namespace dwell::test
