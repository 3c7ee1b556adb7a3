#include <gmock/gmock.h>

#include <cmath>

#include "graph/tensors.h"
#include "ops/math/cast.h"
#include "ops/math/elementwise.h"
#include "ops/math/logic.h"
#include "ops/math/math_function.h"
#include "ops/math/search.h"
#include "ops/nn/conv.h"
#include "ops/nn/resize.h"
#include "passes/checks.h"
#include "passes/list.h"

namespace dwell::test {
namespace {

using namespace passes;
using ::testing::ElementsAre;

class Exactness : public PassTest {
 protected:
  Value* image() { return input({1, 4, 5, 5}); }
  Value* trained(Value* x) { return conv(x, 4, {.size = 3}); }
  /// Its weights are whole multiples of 1/4.
  Value* counting(Value* x) {
    Tensor weights = random.floats({4, 4, 1, 1}, -3, 3);
    for (float& weight : weights.elements<float>()) weight = std::rint(4 * weight) / 4;
    return node(Conv(), {x, constant(weights)});
  }
  Value* floor(Value* x) { return node(unary(Function::floor), {x}); }

  std::vector<bool> marks(const std::vector<Value*>& outputs) {
    after({mark_exact_convs}, outputs);
    std::vector<bool> exact;
    for (const Node* each : all<Conv>()) exact.push_back(each->as<Conv>()->exact);
    return exact;
  }
};

TEST_F(Exactness, EachDecisionMarksTheLastTrainedLayer) {
  const auto layers = [&] { return relu(trained(trained(image()))); };
  const auto last = ElementsAre(false, true);
  EXPECT_THAT(marks({floor(layers())}), last);
  EXPECT_THAT(marks({node(Cast(DType::i32), {layers()})}), last);
  EXPECT_THAT(marks({node(Compare(Compare::Kind::equal), {layers(), scalar(0)})}), last);
  EXPECT_THAT(marks({node(MathFunction(MathFunction::Kind::remainder), {layers(), scalar(1)})}),
              last);
  EXPECT_THAT(marks({node(TopK(), {layers(), integers({2})})}), last);
  EXPECT_THAT(marks({layers()}), ElementsAre(false, false));
}

TEST_F(Exactness, LargeOffsetsAndTinyConstantsCountAsDecisions) {
  EXPECT_THAT(marks({add(trained(image()), scalar(0x1.8p23F))}), ElementsAre(true));
  EXPECT_THAT(marks({add(scalar(1e-38F), trained(image()))}), ElementsAre(true));
  EXPECT_THAT(marks({add(trained(image()), scalar(255))}), ElementsAre(false));
  const auto with_a_dead_channel = [&] {
    return mul(trained(image()), constant(make_tensor<float>({4, 1, 1}, {1, 1e-40F, 2, 3})));
  };
  EXPECT_THAT(marks({trained(with_a_dead_channel())}), ElementsAre(false, false));
  EXPECT_THAT(marks({with_a_dead_channel()}), ElementsAre(true));
}

TEST_F(Exactness, PassesThroughFiltersOfWholeNumbers) {
  EXPECT_THAT(marks({counting(counting(trained(trained(image()))))}),
              ElementsAre(false, true, true, true));
}

TEST_F(Exactness, AFilterThatIgnoresALiveChannelIsMarked) {
  const auto with_zeros = [&](size_t first, size_t count) {
    Value* y = trained(image());
    std::ranges::fill(
        y->producer->inputs[Conv::kWeights]->constant->elements<float>().subspan(first, count), 0);
    return y;
  };
  EXPECT_THAT(marks({with_zeros(9, 9)}), ElementsAre(true));
  EXPECT_THAT(marks({with_zeros(9, 8)}), ElementsAre(false));
  EXPECT_THAT(marks({with_zeros(0, 36)}), ElementsAre(false));
}

TEST_F(Exactness, ABiasThatDwarfsItsFilterComesLast) {
  const auto biased = [&](float bias, float weight) {
    return node(Conv(), {free_image(4), constant({4, 4, 1, 1}, -weight, weight),
                         constant({4}, bias, 2 * bias)});
  };
  EXPECT_EQ(optimized({relu(biased(500, 1))}), "Conv(add,clamp)");
  EXPECT_EQ(optimized({add(biased(1, 1), scalar(500))}), "Conv(add)");
  EXPECT_EQ(optimized({biased(500, 1000)}), "Conv");
  EXPECT_EQ(optimized({biased(5, 0.001F)}), "Conv");
}

TEST_F(Exactness, ReachesTheOperandsOfAnEpilogue) {
  Value* shortcut = trained(image());
  after({fuse_epilogues, mark_exact_convs}, {floor(add(trained(image()), shortcut))});
  for (const Node* each : all<Conv>()) EXPECT_TRUE(each->as<Conv>()->exact);
  EXPECT_EQ(summary(result), "Conv Conv(add,floor)");
}

TEST_F(Exactness, KeepsScalesOutOfTheWeights) {
  EXPECT_EQ(optimized({mul(counting(image()), scalar(0.1F))}), "Conv(affine)");
  EXPECT_EQ(optimized({counting(mul(image(), scalar(0.1F)))}), "Elementwise(affine) Conv");
  EXPECT_EQ(optimized({floor(mul(trained(image()), scalar(0.1F)))}), "Conv(affine,floor)");
  EXPECT_EQ(optimized({mul(trained(mul(image(), scalar(0.1F))), scalar(0.1F))}), "Conv");
}

TEST_F(Exactness, KeepsABlendAheadOfItsConvolution) {
  const auto blended = [&] {
    Resize op;
    op.filter = Resize::Filter::linear;
    return node(op, {image(), integers({1, 4, 15, 15})});
  };
  EXPECT_EQ(after({enlarge_late}, {conv(blended(), 4)}), "Conv Resize");
  EXPECT_EQ(after({enlarge_late}, {counting(blended())}), "Resize Conv");
}

}  // namespace
}  // namespace dwell::test
