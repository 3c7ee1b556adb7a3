#include <gtest/gtest.h>

#include <algorithm>
#include <tuple>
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

/// Rows of a tile or more, with inputs that fill whole tiles or parts of them.
ConvCase wide_windows(DType dtype, Random& random) {
  return {.dtype = dtype,
          .groups = random.pick({1, 1, 1, 2}),
          .inputs = random.pick({3, 16, 24, 32, 64}),
          .outputs = random.integer(1, 70),
          .axes = {random_axis(random), random_axis(random)},
          .image_size = {{random.integer(1, 6), random.integer(7, 50)}}};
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
  EXPECT_TRUE(covers(check(20, fully_connected), family("pointwise")));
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

TEST_P(ConvKernels, OneColumn) {
  const auto describe = [](DType dtype, Random& random) {
    ConvCase conv = random.pick({pointwise, dense, any_depthwise})(dtype, random);
    conv.axes[1] = {};
    conv.image_size = {random.integer(2, 70), 1};
    return conv;
  };
  EXPECT_FALSE(check(24, describe).empty());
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

TEST(ConvKernelsFloat, SmallGroups) {
  const auto describe = [](Random& random) {
    const auto axis = [&] {
      return WindowAxis{3, random.integer(1, 2), 1, random.integer(0, 1), random.integer(0, 1)};
    };
    const int64_t width = random.pick({2, 2, 4, 4, 8, 16});
    return ConvCase{.groups = random.integer(2, 11),
                    .inputs = width,
                    .outputs = width,
                    .axes = {random.chance() ? axis() : random_axis(random), axis()}};
  };
  EXPECT_TRUE(covers(check_many(19, cases(40, 12), describe), "grouped"));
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

TEST(ConvKernelsFloat, DilatedFiltersSkipTheirPadding) {
  const auto describe = [](Random& random) {
    const auto axis = [&] {
      const int64_t rate = random.integer(2, 7);
      return WindowAxis{3, random.pick({1, 1, 2}), rate, rate, rate};
    };
    return ConvCase{.inputs = random.pick({64, 70, 300}),
                    .outputs = random.integer(1, 70),
                    .axes = {axis(), axis()},
                    .image_size = {{random.integer(5, 11), random.integer(5, 11)}}};
  };
  EXPECT_TRUE(covers(check_many(13, cases(8, 2), describe), "conv_f32"));
}

TEST(ConvKernels8Bit, NarrowLayers) {
  const auto depthwise = [](Random& random) {
    ConvCase conv = random.pick({tuned_depthwise, any_depthwise})(DType::u8, random);
    conv.groups = random.pick({4, 8, 8, 12, 16, 16, 24, 32});
    conv.outputs = 1;
    conv.transposed = false;
    conv.has_zero_points = random.chance(0.3);
    conv.dequantizes = random.chance(0.3);
    if (conv.dequantizes) conv.activation = Function::prelu;
    conv.image_size = {random.integer(1, 7), random.integer(20, 110)};
    return conv;
  };
  EXPECT_TRUE(covers(check_many(14, cases(40), depthwise), "depthwise_int8"));
  const auto mixing = [](Random& random) {
    ConvCase conv = random.pick({pointwise, dense})(DType::u8, random);
    conv.groups = 1;
    conv.outputs = random.pick({4, 8, 16, 32});
    return conv;
  };
  EXPECT_FALSE(check_many(15, cases(30), mixing).empty());
}

TEST(ConvKernels8Bit, AZeroPointForEachChannel) {
  const auto describe = [](Random& random) {
    ConvCase conv = tuned_depthwise(DType::u8, random);
    conv.has_zero_points = true;
    return conv;
  };
  EXPECT_TRUE(covers(check_many(16, cases(16), describe), "depthwise_int8"));
}

TEST(ConvKernels8Bit, ActivationsBetweenTheSumAndItsRounding) {
  using enum Function;
  for (uint32_t seed = 20;
       const Function activation : {clamp, leaky_relu, prelu, hard_swish, silu, gelu}) {
    const auto describe = [&](Random& random) {
      ConvCase conv = random.pick({pointwise, dense, tuned_depthwise})(DType::u8, random);
      conv.dequantizes = true;
      conv.activation = activation;
      conv.gain = 1e-4F;
      return conv;
    };
    EXPECT_FALSE(
        check_many(seed++, cases(20, 2), describe, {.tolerance = is_exact(activation) ? 0 : 1e-5})
            .empty());
  }
}

TEST(ConvKernels8Bit, WinogradIsExact) {
  const auto is_winograd = [](const auto& kernel) {
    return kernel->name().starts_with("winograd_int8");
  };
  ASSERT_TRUE(std::ranges::any_of(all_kernels(), is_winograd));
  const auto describe = [](Random& random) {
    ConvCase conv = dense_3x3(random);
    conv.dtype = DType::u8;
    conv.outputs = random.integer(16, 100);
    conv.dequantizes = random.chance(0.3);
    if (conv.dequantizes) conv.activation = Function::hard_swish;
    return conv;
  };
  EXPECT_TRUE(covers(check_many(17, cases(24, 6), describe, {.tolerance = 0}), "winograd_int8"));
}

TEST(ConvKernels8Bit, WinogradTakesOnlyWhatCannotOverflow) {
  Random random(18);
  // The largest sum that fits, the next one, the largest weight that fits and the next.
  for (const auto& [channels, weight, fits] :
       {std::tuple(114, 128, true), {115, 128, false}, {16, 227, true}, {16, 228, false}}) {
    const WindowAxis axis = {3, 1, 1, 1, 1};
    const Graph graph = make_conv({.dtype = DType::u8,
                                   .inputs = channels,
                                   .outputs = 16,
                                   .axes = {axis, axis},
                                   .dequantizes = true,
                                   .image_size = {{5, 6}},
                                   .extremes = Extremes{255, 0, DType::u8, weight, 0}},
                                  random);
    const Tensor full = random.integers(DType::u8, graph.inputs()[0]->shape, 255, 255);
    const KernelNames ran = check_kernels(graph, random, {.tolerance = 0, .inputs = {full}});
    EXPECT_EQ(static_cast<bool>(covers(ran, "winograd_int8")), fits) << channels << " " << weight;
  }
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

TEST(ConvKernels8Bit, WindowsThatTilesReadInPlace) {
  const auto describe = [](Random& random) { return wide_windows(DType::u8, random); };
  EXPECT_TRUE(covers(check_many(12, cases(30), describe), "conv_int8"));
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
                                         {&fully_connected, "pointwise_int8"},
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
  EXPECT_TRUE(covers(check_many(3, 5, plain(fully_connected), options), "pointwise_bf16"));
  EXPECT_TRUE(covers(check_many(2, 40, plain(dense), options), "conv_bf16"));
  EXPECT_TRUE(covers(check_many(5, cases(20), plain(wide_windows), options), "conv_bf16"));
  const auto deep = [](DType dtype, Random&) { return ConvCase{dtype, 1, 4301, 70}; };
  EXPECT_TRUE(covers(check_many(4, 2, plain(deep), options), "pointwise_bf16"));
}

}  // namespace
}  // namespace dwell::test
