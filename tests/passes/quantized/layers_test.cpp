// Convolutions, matrix products, averages and the selections between them.
#include <gmock/gmock.h>

#include <limits>

#include "graph/tensors.h"
#include "ops/math/elementwise.h"
#include "ops/math/matmul.h"
#include "ops/math/quantize.h"
#include "ops/math/reduce.h"
#include "ops/nn/conv.h"
#include "ops/nn/layer_norm.h"
#include "ops/nn/pool.h"
#include "ops/nn/resize.h"
#include "ops/shape/pad.h"
#include "quantized_builder.h"

namespace dwell::test {
namespace {

using ::testing::HasSubstr;
using ::testing::UnorderedElementsAre;

const Node& last_node(const Graph& graph) { return graph.nodes().back(); }

const Node& first_conv(const Graph& graph) {
  return *std::ranges::find_if(graph.nodes(), [](const Node& node) { return node.as<Conv>(); });
}

Pool pool_2x2(Pool::Kind kind) {
  Pool pool;
  pool.kind = kind;
  pool.window.axes = {{{2, 2}, {2, 2}}};
  return pool;
}

TEST(IntegerConv, TakesItsBiasAndItsClampAndCoversTheirNodes) {
  QuantizedBuilder b;
  Value* y = b.relu6(b.pointwise(b.real_input({1, 8, 5, 5}), 6, b.constant(Shape{6})));
  const Graph graph = b.fold({b.quantize(y, 0.05F, 10)}, 1);
  ASSERT_EQ(outline(graph), "Conv");
  const Node& conv = last_node(graph);
  EXPECT_EQ(conv.inputs[Conv::kWeights]->dtype, DType::i8);
  EXPECT_EQ(conv.inputs[Conv::kBias]->dtype, DType::i32);
  EXPECT_EQ(conv.as<Conv>()->epilogue, unary(Function::clamp, 10, 130).program);
  EXPECT_THAT(conv.sources, UnorderedElementsAre("node0", "node1", "node2", "node3", "node4"));
}

TEST(IntegerConv, OmitsAClampThatTheRangeEnforces) {
  QuantizedBuilder b;
  Value* y = b.relu6(b.pointwise(b.real_input({1, 8, 5, 5}), 6));
  const Graph graph = b.fold({b.quantize(y, 6.0F / 255, 0)}, 1);
  ASSERT_EQ(outline(graph), "Conv");
  EXPECT_TRUE(last_node(graph).as<Conv>()->epilogue.empty());
}

TEST(IntegerConv, RescalesAnIntegerBias) {
  QuantizedBuilder b;
  Value* bias = b.dequantize(b.constant(b.random.integers(DType::i32, {6}, -99, 99)), 0.01F, 0);
  Value* y = b.pointwise(b.real_input({1, 8, 5, 5}), 6, bias);
  EXPECT_EQ(outline(b.fold({b.quantize(y, 0.02F, 128)}, 1)), "Conv");
}

TEST(IntegerConv, ConvertsInt8OnlyAtTheEnds) {
  QuantizedBuilder b;
  Value* x = b.dequantize(b.transpose(b.input({1, 5, 5, 8}, DType::i8), {0, 3, 1, 2}), 0.02F, -3);
  Value* y = b.transpose(b.pointwise(x, 6), {0, 2, 3, 1});
  const Graph graph = b.fold({b.quantize(y, 0.02F, 7, DType::i8)}, 1);
  EXPECT_EQ(outline(graph), "Lookup Transpose Conv Transpose Lookup");
  EXPECT_EQ(graph.outputs()[0].value->quantization, (Quantization{{0.02F}, {7}}));
}

TEST(IntegerConv, FollowsTheScalesThroughRearrangedWeights) {
  QuantizedBuilder b;
  Value* grouped = b.transpose(b.reshape(b.weights({4, 3, 1, 1}, 1), {2, 2, 3}), {0, 2, 1});
  Conv conv;
  conv.groups = 2;
  conv.transposed = true;
  Value* y = b.node(conv, {b.real_input({1, 4, 5, 5}), b.reshape(grouped, {6, 2, 1, 1})});
  EXPECT_EQ(outline(b.fold({b.quantize(y, 0.01F, 128)}, 1)), "Conv");
}

TEST(IntegerConv, StaysInFloatFromTheFirstBiasThatCouldOverflow) {
  constexpr int32_t kRoom = std::numeric_limits<int32_t>::max() - 255 * 100;
  for (const int32_t bias : {kRoom, kRoom + 1}) {
    QuantizedBuilder b;
    Value* weights = b.dequantize(b.constant(make_tensor<int8_t>({1, 1, 1, 1}, {100})), 1, 0);
    Value* offset = b.dequantize(b.constant(make_tensor<int32_t>({bias})), 1, 0);
    Value* y = b.node(Conv(), {b.real_input({1, 1, 8, 8}, 1, 0), weights, offset});
    const Graph graph = b.fold({b.quantize(y, 1e7F, 0)}, 1);
    EXPECT_EQ(first_conv(graph).output()->dtype, bias == kRoom ? DType::u8 : DType::f32);
    EXPECT_EQ(first_conv(graph).note, bias == kRoom ? "" : "its int32 accumulator could overflow");
  }
}

TEST(IntegerConv, SaysWhyItStaysInFloat) {
  const auto note_of = [](auto build) {
    QuantizedBuilder b;
    Value* y = build(b, b.real_input({1, 4, 3, 3}));
    return first_conv(b.fold({y}, 1)).note;
  };
  EXPECT_THAT(note_of([](auto& b, Value* x) { return b.quantize(b.conv(x, 4), 0.1F, 0); }),
              HasSubstr("weights are not 8-bit"));
  EXPECT_THAT(note_of([](auto& b, Value* x) {
                return b.quantize(b.node(Conv(), {x, b.weights({4, 4, 1, 1}, 1)}), 0.1F, 0);
              }),
              HasSubstr("not per output channel"));
  EXPECT_THAT(
      note_of([](auto& b, Value* x) { return b.quantize(b.pointwise(b.relu(x), 4), 1, 0); }),
      HasSubstr("leaves its input in float"));
}

TEST(IntegerConv, SurvivesSharedConversionsAndFloatOutputs) {
  QuantizedBuilder b;
  Value* x = b.real_input({1, 4, 3, 3});
  Value* y = b.pointwise(x, 4);
  const Graph graph = b.fold({x, y, b.quantize(y, 0.02F, 99), b.quantize(y, 0.02F, 99)}, 1);
  EXPECT_EQ(outline(graph), "Elementwise/f32 Conv Conv/f32");
}

TEST(IntegerConv, SumsInIntegersForAFloatResultAndDoesNotRoundItsBias) {
  for (const bool has_bias : {false, true}) {
    QuantizedBuilder b;
    Value* bias = has_bias ? b.constant(Shape{6}) : nullptr;
    const Graph graph = b.fold({b.pointwise(b.real_input({1, 8, 5, 5}), 6, bias)}, 0);
    EXPECT_EQ(outline(graph), has_bias ? "Conv/f32 Elementwise/f32" : "Conv/f32");
    EXPECT_TRUE(first_conv(graph).as<Conv>()->dequantizes);
  }
}

/// Two layers with a range for each of the 4 channels between them, of which 0.5 is the widest.
std::string outline_of_ranges(float clamp, int64_t groups, bool shows_sum = false) {
  QuantizedBuilder b;
  const auto times = [&](Value* x, const std::vector<float>& factors) {
    return b.node(binary(Function::mul), {x, b.constant(make_tensor({1, 4, 1, 1}, factors))});
  };
  Value* sum = b.pointwise(b.real_input({1, 8, 5, 5}), 4, b.constant(Shape{4}));
  Value* y = b.node(unary(Function::clamp, 0, clamp), {sum});
  y = times(b.rounded(times(y, {256, 512, 1024, 256}), 1, 128), {4e-3F, 2e-3F, 1e-3F, 4e-3F});
  Conv conv;
  conv.groups = groups;
  y = b.quantize(b.node(conv, {y, b.weights({8, 4 / groups, 1, 1})}), 0.02F, 128);
  return outline(b.fold(shows_sum ? std::vector{y, sum} : std::vector{y}, 1));
}

TEST(IntegerConv, RangesForEachChannelFoldIntoTheWeightsOnBothSides) {
  EXPECT_EQ(outline_of_ranges(6, 4), "Conv Conv");
}

TEST(IntegerConv, RangesFoldThroughAConcatOfPiecesWithOneZeroPoint) {
  for (const int32_t zero_point : {120, 0}) {
    QuantizedBuilder b;
    const auto ranged = [&](Value* x) {
      Value* factors = b.constant(b.random.floats({1, x->shape[1], 1, 1}, 0.5F, 1));
      return b.node(binary(Function::mul), {x, factors});
    };
    Value* x = b.concat({ranged(b.real_input({1, 2, 5, 5}, 0.02F, 120)),
                         ranged(b.real_input({1, 3, 5, 5}, 0.02F, zero_point))});
    Conv conv;
    conv.groups = 5;
    const Graph graph =
        b.fold({b.quantize(b.node(conv, {x, b.weights({5, 1, 1, 1})}), 0.02F, 128)}, 1);
    EXPECT_EQ(first_conv(graph).inputs[0]->dtype, zero_point == 120 ? DType::u8 : DType::f32);
  }
}

TEST(IntegerConv, RangesStayWhereTheWeightsCannotTakeThem) {
  EXPECT_EQ(outline_of_ranges(0.2F, 4),
            "Conv/f32 Elementwise/f32 Elementwise/f32 Elementwise Conv");
  EXPECT_EQ(outline_of_ranges(6, 4, true),
            "Conv/f32 Elementwise/f32 Elementwise/f32 Elementwise Conv");
  EXPECT_EQ(outline_of_ranges(6, 1), "Conv Elementwise/f32 Elementwise/f32 Conv/f32 Elementwise");
}

TEST(IntegerMatMul, BecomesAConvolutionWithItsBias) {
  for (const Shape& shape : {Shape{3, 8}, Shape{2, 3, 8}, Shape{8}}) {
    QuantizedBuilder b;
    Value* matrix = b.transpose(b.weights({5, 8}), {1, 0});
    Value* y = b.add(b.node(MatMul(), {b.real_input(shape), matrix}), b.constant(Shape{5}));
    EXPECT_EQ(
        outline(b.fold({b.quantize(b.relu(y), 0.02F, 30)}, 1)),
        shape.size() == 3 ? "Reshape Transpose Conv Transpose Reshape" : "Reshape Conv Reshape");
  }
}

TEST(IntegerSelection, RunsOnBytes) {
  for (const DType dtype : {DType::u8, DType::i8}) {
    QuantizedBuilder b;
    Value* x = b.dequantize(b.input({1, 4, 6, 6}, dtype), 0.02F, 20);
    Value* padded = b.node(Pad(), {x, b.integers({0, 0, 1, 1, 0, 2, 1, 1})});
    Value* y = b.slice(b.node(pool_2x2(Pool::Kind::max), {padded}), 1, 1, 6);
    EXPECT_EQ(outline(b.fold({b.quantize(y, 0.02F, 20, dtype)}, 0)),
              dtype == DType::u8 ? "Pad Pool Slice" : "Lookup Pad Pool Slice Lookup");
  }
}

TEST(IntegerSelection, PadsInFloatOnlyIfNoByteHoldsTheFill) {
  for (const bool quantized : {false, true}) {
    QuantizedBuilder b;
    Pad pad;
    pad.fill = 7.77;
    Value* y = b.node(pad, {b.real_input({4}), b.integers({1, 1})});
    EXPECT_EQ(outline(b.fold({quantized ? b.quantize(y, 0.1F, 50) : y}, 0)),
              quantized ? "Lookup Pad" : "Elementwise/f32 Pad/f32");
  }
}

TEST(IntegerSelection, ConcatRequantizesOnlyThePiecesThatDiffer) {
  QuantizedBuilder b;
  Value* y = b.concat({b.real_input({1, 2, 3, 3}, 0.05F, 9), b.real_input({1, 4, 3, 3}),
                       b.constant(Shape{1, 1, 3, 3})});
  EXPECT_EQ(outline(b.fold({b.quantize(y, 0.05F, 9)}, 0)), "Lookup Concat");
}

TEST(IntegerSelection, ArgMaxNeedsNoConversion) {
  QuantizedBuilder b;
  EXPECT_EQ(outline(b.fold({b.node(ArgExtreme(), {b.real_input({9, 4})})}, 0)), "ArgExtreme");
}

TEST(IntegerAverage, PoolsAndMeansChangeScaleThemselves) {
  QuantizedBuilder b;
  Value* x = b.real_input({1, 4, 6, 6});
  Value* pooled = b.quantize(b.node(pool_2x2(Pool::Kind::average), {x}), 0.011F, 100);
  EXPECT_EQ(outline(b.fold({pooled, b.quantize(b.mean(x), 0.003F, 128)}, 1)), "Pool Reduce");
}

TEST(IntegerAverage, ResizeStaysInFloatForAMuchFinerOutput) {
  const auto outline_at = [](float scale) {
    QuantizedBuilder b;
    Resize resize;
    resize.filter = Resize::Filter::linear;
    Value* y = b.node(resize, {b.real_input({1, 2, 4, 4}), b.integers({1, 2, 7, 9})});
    return outline(b.fold({b.quantize(y, scale, 120)}, 1));
  };
  EXPECT_EQ(outline_at(0.02F), "Resize");
  EXPECT_EQ(outline_at(0.015F), "Resize Lookup");
  EXPECT_EQ(outline_at(0.004F), "Elementwise/f32 Resize/f32 Elementwise");
}

TEST(IntegerLabels, FollowEachReaderOfTheSameBytes) {
  QuantizedBuilder b;
  Value* x = b.input({1, 4, 3, 3}, DType::u8);
  Value* first = b.quantize(b.pointwise(b.dequantize(x, 0.02F, 100), 4), 0.02F, 128);
  Value* second = b.quantize(b.pointwise(b.dequantize(x, 0.01F, 7), 4), 0.02F, 128);
  EXPECT_EQ(outline(b.fold({first, second}, 1)), "Conv Reshape Conv");
}

/// A layer with an activation, a range and zero point for each of its channels, and a reader.
Graph with_channel_ranges(std::vector<int32_t> zero_points, DType dtype, int64_t groups,
                          bool shows_bytes = false) {
  QuantizedBuilder b;
  const Quantization ranges = {{0.01F, 0.02F, 0.005F, 0.03F}, std::move(zero_points), 1};
  Value* y = b.node(unary(Function::hard_swish), {b.pointwise(b.real_input({2, 8, 5, 5}), 4)});
  Value* bytes = b.node(Quantize(ranges, dtype), {y});
  bytes->quantization = ranges;
  Conv conv;
  conv.groups = groups;
  conv.window.axes = {{{3, 1, 1, 1, 1}, {3, 1, 1, 1, 1}}};
  y = b.quantize(
      b.node(conv, {b.node(Dequantize(ranges), {bytes}), b.weights({4, 4 / groups, 3, 3})}), 0.02F,
      128);
  return b.fold(shows_bytes ? std::vector{y, bytes} : std::vector{y}, 1);
}

TEST(IntegerConv, ADepthwiseOneTakesAZeroPointForEachChannel) {
  const Graph unsigned_bytes = with_channel_ranges({3, 200, 0, 77}, DType::u8, 4);
  EXPECT_EQ(outline(unsigned_bytes), "Conv/f32 Elementwise/f32 Elementwise Conv");
  EXPECT_THAT(last_node(unsigned_bytes).as<Conv>()->zero_points,
              ::testing::ElementsAre(3, 200, 0, 77));
  const Graph signed_bytes = with_channel_ranges({-128, 5, 0, 77}, DType::i8, 4);
  EXPECT_THAT(last_node(signed_bytes).as<Conv>()->zero_points,
              ::testing::ElementsAre(0, 133, 128, 205));
  const Graph shared = with_channel_ranges({9, 9, 9, 9}, DType::u8, 4);
  EXPECT_EQ(outline(shared), "Conv/f32 Elementwise/f32 Elementwise Conv");
  EXPECT_TRUE(last_node(shared).as<Conv>()->zero_points.empty());
}

TEST(IntegerConv, OthersReadSuchChannelsInFloat) {
  EXPECT_THAT(outline(with_channel_ranges({3, 200, 0, 77}, DType::u8, 2)),
              ::testing::EndsWith("Conv/f32 Elementwise"));
  EXPECT_THAT(outline(with_channel_ranges({3, 200, 0, 77}, DType::u8, 4, true)),
              HasSubstr("Quantize Dequantize/f32"));
}

TEST(IntegerMatMul, OfTwoActivationsSumsInIntegers) {
  for (const bool is_rounded : {false, true}) {
    QuantizedBuilder b;
    Value* y = b.node(MatMul(), {b.real_input({2, 5, 9}), b.real_input({2, 9, 4}, 0.03F, 7)});
    EXPECT_EQ(outline(b.fold({is_rounded ? b.quantize(y, 0.2F, 128) : y}, 1)),
              is_rounded ? "MatMul" : "MatMul/f32");
  }
  QuantizedBuilder b;
  Value* y = b.node(MatMul(), {b.real_input({2, 5, 9}), b.input({2, 9, 4})});
  EXPECT_EQ(outline(b.fold({y}, 0)), "Elementwise/f32 MatMul/f32");
}

TEST(IntegerLayerNorm, LiesBetweenTwoConversions) {
  const auto folded = [](const Shape& shape, bool centres, bool is_rounded) {
    QuantizedBuilder b;
    LayerNorm norm;
    norm.centres = centres;
    Value* y = b.node(norm, {b.real_input(shape), b.constant(Shape{shape.back()}),
                             b.constant(Shape{shape.back()})});
    return outline(b.fold({is_rounded ? b.quantize(y, 0.02F, 128) : y}, 1));
  };
  EXPECT_EQ(folded({2, 5, 40}, true, true), "LayerNorm");
  EXPECT_EQ(folded({7, LayerNorm::kLongestByteRow}, false, true), "LayerNorm");
  EXPECT_EQ(folded({2, 5, 40}, true, false), "Elementwise/f32 LayerNorm/f32");
  EXPECT_EQ(folded({1, LayerNorm::kLongestByteRow + 1}, true, true),
            "Elementwise/f32 LayerNorm/f32 Elementwise");
}

}  // namespace
}  // namespace dwell::test
