#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>

#include "graph/tensors.h"
#include "ops/math/elementwise.h"
#include "ops/nn/conv.h"
#include "ops/nn/resize.h"
#include "ops/shape/concat.h"
#include "ops/shape/gather.h"
#include "ops/shape/reshape.h"
#include "ops/shape/slice.h"
#include "passes/checks.h"
#include "passes/list.h"

namespace dwell::test {
namespace {

using namespace passes;

class Shuffles : public PassTest {
 protected:
  Value* image(int64_t channels = 6) { return input({2, channels, 4, 5}); }
  Value* gather(Value* x, const Shape& indices) { return node(Gather(1), {x, integers(indices)}); }

  /// As PyTorch exports it, with every size taken from the tensor.
  Value* shuffle(Value* x) {
    Value* sizes = node(ShapeOf(), {x});
    const auto to = [&](Value* value, const Shape& channels) {
      Value* target = concat({slice(sizes, 0, 0, 1), integers(channels), slice(sizes, 0, 2, 4)}, 0);
      return node(Reshape(Reshape::Rule::target), {value, target});
    };
    return to(transpose(to(x, {2, x->shape[1] / 2}), {0, 2, 1, 3, 4}), {-1});
  }

  Value* branch(Value* x, int64_t channels, int64_t stride) {
    return relu(conv(depthwise(relu(conv(x, channels)), {.size = 3, .stride = stride}), channels));
  }

  Value* stage(Value* x, int64_t half, int units) {
    Value* side = relu(conv(depthwise(x, {.size = 3, .stride = 2}), half));
    x = shuffle(concat({side, branch(x, half, 2)}));
    for (int unit = 1; unit < units; ++unit) {
      x = shuffle(concat({slice(x, 1, 0, half), branch(slice(x, 1, half, 2 * half), half, 1)}));
    }
    return x;
  }

  /// The planner joins computed tensors in place, but has to copy a Slice into a Concat.
  void expect_no_copies() {
    EXPECT_TRUE(all<Gather>().empty());
    EXPECT_TRUE(all<Transpose>().empty());
    for (const Node* joined : all<Concat>()) {
      for (const Value* part : joined->inputs) EXPECT_EQ(part->producer->as<Slice>(), nullptr);
    }
  }
};

TEST_F(Shuffles, AreRecognisedAtAnySize) {
  EXPECT_EQ(after({recognise_shuffles}, {shuffle(image())}), "Gather");
  EXPECT_EQ(to_vector<int64_t>(*first<Gather>().inputs[1]->constant), (Shape{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(after({recognise_shuffles}, {shuffle(free_image(6))}), "Gather");
  EXPECT_EQ(after({recognise_shuffles}, {shuffle(input({1, 6, 1, 1}))}), "Gather");
}

TEST_F(Shuffles, AreRecognisedAsEvenAndOddChannels) {
  for (const int64_t batch : {int64_t{1}, int64_t{3}, new_free_size()}) {
    Value* pairs = transpose(reshape(input({batch, 8, 4, 5}), {-1, 2, 20}), {1, 0, 2});
    pairs = reshape(pairs, {2, -1, 4, 4, 5});
    Value* even = node(Gather(0), {pairs, constant(make_scalar<int64_t>(0))});
    Value* odd = node(Gather(0), {pairs, constant(make_scalar<int64_t>(-1))});
    EXPECT_EQ(after({recognise_shuffles}, {even, odd}), "Gather Gather");
  }
}

TEST_F(Shuffles, AreRecognisedInChannelsLastFiles) {
  Value* x = reshape(transpose(conv(image(), 6), {0, 2, 3, 1}), {2, 4, 5, 2, 3});
  x = reshape(transpose(x, {0, 1, 2, 4, 3}), {2, 4, 5, 6});
  EXPECT_EQ(optimized({conv(transpose(x, {0, 3, 1, 2}), 3)}), "Conv Conv");
}

TEST_F(Shuffles, DoNotIncludeMovesOfPixelsOrImages) {
  Value* x = transpose(reshape(image(4), {2, 1, 2, 2, 4, 5}), {0, 1, 4, 2, 5, 3});
  EXPECT_EQ(after({recognise_shuffles}, {reshape(x, {2, 1, 8, 10})}), "Reshape Transpose Reshape");
  x = transpose(reshape(image(), {3, 4, 4, 5}), {1, 0, 2, 3});
  EXPECT_EQ(after({recognise_shuffles}, {reshape(x, {2, 6, 4, 5})}), "Reshape Transpose Reshape");
}

TEST_F(Shuffles, LeaveNoCopyInAShuffleNet) {
  optimized({conv(stage(stage(free_image(8), 58, 4), 116, 3), 10)});
  expect_no_copies();
  // The last layer reads one range of each of the stage's four branches.
  EXPECT_EQ(all<Conv>().back()->as<Conv>()->pieces.size(), 3);
}

TEST_F(Shuffles, VanishIntoTheProducer) {
  Value* y = node(binary(Function::prelu), {conv(image(), 4, {.size = 3}), constant({4, 1, 1})});
  EXPECT_EQ(optimized({gather(y, {2, 0, -1, 1})}), "Conv(prelu)");
  EXPECT_EQ(optimized({gather(conv(image(), 6), {4, 1})}), "Conv Slice");
}

TEST_F(Shuffles, VanishIntoTheConsumer) {
  EXPECT_EQ(optimized({conv(gather(image(3), {2, 1, 0}), 4, {.size = 3, .stride = 2})}), "Conv");
}

TEST_F(Shuffles, PassThroughNodesThatKeepChannelsApart) {
  Value* x = node(Resize(), {depthwise(shuffle(image())), integers({2, 6, 8, 10})});
  x = mean(node(binary(Function::prelu), {x, constant({6, 1, 1})}));
  EXPECT_EQ(optimized({conv(x, 3)}), "Conv Resize Elementwise(prelu) Reduce Conv");
}

TEST_F(Shuffles, StayAGatherWhereNothingCanTakeThem) {
  EXPECT_EQ(optimized({conv(shuffle(image()), 4, {.groups = 2})}), "Gather Conv");
  EXPECT_EQ(optimized({conv(gather(conv(image(), 3), {0, 0, 2}), 4)}), "Conv Gather Conv");
  Value* y = conv(image(), 6);
  EXPECT_EQ(optimized({shuffle(y), y}), "Conv Gather");
  Shape even(20);
  std::ranges::generate(even, [next = 0]() mutable { return 2 * next++; });
  EXPECT_EQ(optimized({conv(gather(image(40), even), 4)}), "Slice Gather Conv");
}

TEST_F(Shuffles, GiveAResidualItsOwnOrder) {
  Value* x = shuffle(image());
  EXPECT_EQ(optimized({add(conv(x, 6), x)}), "Gather Conv(add)");
}

TEST_F(Shuffles, ComposeTheLookupsOfEachPiece) {
  const auto mixed = [&](Value* a, Value* b, float scale) {
    Value* joined = quantized(concat({lookup(a, scale), lookup(b, scale)}), scale);
    return quantized(gather(joined, {0, 4, 1, 5, 2, 6, 3, 7}), scale);
  };
  Value* x = byte_input({1, 3, 4, 5});
  Value* side = byte_conv(x, 4);
  x = mixed(side, byte_conv(x, 4), 0.04F);
  Value* kept = quantized(slice(x, 1, 0, 4), 0.04F);
  x = mixed(kept, byte_conv(quantized(slice(x, 1, 4, 8), 0.04F), 4), 0.06F);
  Value* y = byte_conv(byte_conv(x, 8, {.size = 3, .groups = 8}), 5);
  after({sort_channels, dissolve_gathers}, {y});
  expect_no_copies();
  EXPECT_EQ(all<Lookup>().size(), 5);
}

TEST_F(Shuffles, PassThroughAViewThatOnlyChangesTheScale) {
  Value* x = quantized(gather(byte_input({1, 4, 3, 3}), {3, 0, 2, 1}));
  x = quantized(node(Reshape(Reshape::Rule::identity), {x}), 0.0501F);
  EXPECT_EQ(after({sort_channels, dissolve_gathers}, {byte_conv(x, 3)}), "Reshape Conv");
}

}  // namespace
}  // namespace dwell::test
