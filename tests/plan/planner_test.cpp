#include <gmock/gmock.h>

#include "ops/math/matmul.h"
#include "ops/nn/conv.h"
#include "plan/builder.h"
#include "plan/checks.h"
#include "plan/fake_device.h"
#include "plan/selector.h"
#include "plan/work.h"

namespace dwell::test {
namespace {

using ::testing::ElementsAre;

const Call& call_of(const Plan& plan, size_t step) { return plan.steps.at(step).calls.at(0); }

TEST(Selector, TakesTheReferenceKernelOnlyIfItMustOrIsTold) {
  PlanBuilder b;
  const Graph& graph = b.finish({b.tanh(b.softmax(b.input({2, 3})))});
  EXPECT_THAT(kernel_names(checked_plan(graph)), ElementsAre("reference", "elementwise"));
  EXPECT_THAT(kernel_names(checked_plan(graph, {.force_kernel = "ref"})),
              ElementsAre("reference", "reference"));
  EXPECT_THAT(kernel_names(checked_plan(graph, {.force_kernel = "conv"})),
              ElementsAre("reference", "elementwise"));
}

TEST(Selector, ForcesALayoutWhereverItIsAccepted) {
  PlanBuilder b;
  Value* pooled = b.pool(b.conv(b.image({1, 3, 4, 4}), 20));
  const Plan plan = checked_plan(b.finish({b.nhwc(pooled)}), {.force_layout = Layout::blocked16});
  ASSERT_THAT(kernel_names(plan), ElementsAre("copy", "conv", "copy", "pool"));
  EXPECT_EQ(call_of(plan, 1).layout, Layout::blocked16);
  EXPECT_EQ(call_of(plan, 3).layout, Layout::channels_last);
}

TEST(Selector, GivesTheReasonsOfKernelsForTheSameOperator) {
  PlanBuilder b;
  const Node& average = *b.pool(b.input({1, 2, 4, 4}), Pool::Kind::average)->producer;
  EXPECT_THAT(refusals(FakeDevice().kernels(), average, Precision::f32),
              ElementsAre("it only takes the maximum"));
}

TEST(Order, AChainThatTheDeviceCanFuseRunsWithoutInterruption) {
  PlanBuilder b;
  Value* x = b.image({1, 4, 4, 4});
  Value* main = b.conv(x, 4);
  Value* shortcut = b.pool(x);
  const Graph& graph = b.finish({b.nhwc(b.conv(main, 4)), b.nhwc(shortcut)});
  EXPECT_THAT(kernel_names(checked_plan(graph, {}, /*fuses=*/true)),
              ::testing::UnorderedElementsAre("pool", "conv+conv"));
}

TEST(Layouts, AChainIsReorderedOnlyAtItsEnds) {
  PlanBuilder b;
  Value* x = b.conv(b.input({2, 3, 4, 4}), 8);
  const Plan plan = checked_plan(b.finish({b.conv(b.add(x, b.conv(b.tanh(x), 8)), 4)}));
  EXPECT_THAT(kernel_names(plan),
              ElementsAre("copy", "conv", "elementwise", "conv", "elementwise", "conv", "copy"));
  EXPECT_EQ(call_of(plan, 1).layout, Layout::channels_last);
}

TEST(Layouts, ReadersShareAReorder) {
  PlanBuilder b;
  Value* x = b.input({1, 3, 4, 4});
  EXPECT_THAT(kernel_names(checked_plan(b.finish({b.nhwc(b.conv(x, 4)), b.nhwc(b.conv(x, 5))}))),
              ElementsAre("copy", "conv", "conv"));
}

TEST(Layouts, AReorderLandsOnTheSmallestTensor) {
  PlanBuilder shrinking;
  Value* small = shrinking.pool(shrinking.tanh(shrinking.input({1, 3, 8, 8})));
  EXPECT_THAT(
      kernel_names(checked_plan(shrinking.finish({shrinking.nhwc(shrinking.conv(small, 4))}))),
      ElementsAre("elementwise", "pool", "copy", "conv"));

  PlanBuilder growing;
  Value* x = growing.tanh(growing.input({1, 3, 8, 8}));
  Value* large = growing.tanh(growing.concat({x, growing.tanh(x), growing.tanh(x)}, 0));
  const Plan plan = checked_plan(growing.finish({growing.nhwc(growing.conv(large, 4))}));
  EXPECT_THAT(kernel_names(plan), ElementsAre("copy", "elementwise", "elementwise", "elementwise",
                                              "elementwise", "conv"));
}

TEST(Layouts, ConstantsAreRearrangedWithoutAStep) {
  PlanBuilder b;
  Value* sum = b.add(b.conv(b.image({1, 3, 2, 2}), 5), b.constant({1, 5, 2, 2}));
  const Plan plan = checked_plan(b.finish({b.nhwc(sum)}));
  ASSERT_THAT(kernel_names(plan), ElementsAre("conv", "elementwise"));
  EXPECT_EQ(plan.buffers.at(call_of(plan, 1).inputs[1].buffer).home, Buffer::Home::constant);
  EXPECT_EQ(call_of(plan, 0).inputs[Conv::kWeights].buffer, -1);
}

// A float image of 4x4 pixels takes 64 bytes per channel.
constexpr int64_t kChannel = 64;

TEST(Arena, HoldsOnlyWhatIsLiveAtOnce) {
  PlanBuilder b;
  Value* x = b.image({1, 3, 4, 4});
  for (const int64_t channels : {8, 24, 4, 16, 12, 2}) x = b.conv(x, channels);
  const Plan plan = checked_plan(b.finish({b.nhwc(x)}));
  EXPECT_EQ(plan.live_bytes, 32 * kChannel);
  EXPECT_EQ(plan.arena_bytes, 32 * kChannel);
}

TEST(Arena, OverwritesAnInputOnlyAtItsLastUse) {
  const auto arena_bytes = [](bool is_read_again) {
    PlanBuilder b;
    Value* x = b.conv(b.image({1, 3, 4, 4}), 8);
    Value* y = b.tanh(b.tanh(x));
    return checked_plan(b.finish({b.nhwc(b.conv(is_read_again ? b.add(x, y) : y, 2))})).arena_bytes;
  };
  EXPECT_EQ(arena_bytes(false), 8 * kChannel);
  EXPECT_EQ(arena_bytes(true), 16 * kChannel);
}

TEST(Arena, DoesNotOverwriteWhatTheSameStepReadsAnotherWay) {
  PlanBuilder b;
  Value* x = b.conv(b.image({1, 3, 4, 4}), 8);
  Value* sum = b.add(x, b.transpose(x, {0, 1, 3, 2}));
  EXPECT_EQ(checked_plan(b.finish({b.nhwc(b.conv(sum, 2))})).arena_bytes, 16 * kChannel);
}

TEST(Arena, GivesNoRoomToWhatFusionHides) {
  PlanBuilder b;
  const Graph& graph = b.finish({b.nhwc(b.conv(b.conv(b.image({1, 3, 4, 4}), 32), 2))});
  const Plan fused = checked_plan(graph, {}, true);
  EXPECT_THAT(kernel_names(fused), ElementsAre("conv+conv"));
  EXPECT_EQ(fused.arena_bytes, 0);
  EXPECT_EQ(bytes_moved(fused, fused.steps[0]), (3 + 2) * kChannel);
  EXPECT_EQ(checked_plan(graph, {.fuse = false}, true).arena_bytes, 32 * kChannel);
}

TEST(Arena, ASkipConnectionWaitsInItsSmallerForm) {
  const auto arena_bytes = [](int64_t skip_channels) {
    PlanBuilder b;
    Value* early = b.conv(b.image({1, 3, 4, 4}), 16);
    Value* late = b.conv(b.conv(b.conv(b.conv(early, 2), 32), 2), skip_channels);
    return checked_plan(b.finish({b.nhwc(b.add(b.conv(early, skip_channels), late))})).arena_bytes;
  };
  EXPECT_EQ(arena_bytes(4), (4 + 2 + 32) * kChannel);
  EXPECT_EQ(arena_bytes(20), (16 + 20 + 20) * kChannel);
}

TEST(Work, CountsMultiplyAdds) {
  Graph graph;
  Value* x = graph.add_input("x", DType::f32, {2, 6, 5, 5});
  Conv conv;
  conv.groups = 2;
  conv.window.axes.fill({.size = 3, .stride = 2});
  Value* weights = graph.add_constant(Random(1).floats({4, 3, 3, 3}));
  EXPECT_EQ(multiply_adds(*graph.add(conv, {x, weights})->producer), 2 * 4 * 2 * 2 * 27);
  conv.transposed = true;
  EXPECT_EQ(multiply_adds(*graph.add(conv, {x, weights})->producer), 2 * 6 * 5 * 5 * 2 * 9);
  EXPECT_EQ(multiply_adds(*graph.add(MatMul(), {x, x})->producer), 2 * 6 * 5 * 5 * 5);
}

}  // namespace
}  // namespace dwell::test
