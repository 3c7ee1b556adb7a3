// Passes stop short where going on would take quadratic time. These are the two sides of each stop.
#include <gmock/gmock.h>

#include <set>

#include "ops/math/elementwise.h"
#include "ops/nn/conv.h"
#include "ops/shape/gather.h"
#include "passes/checks.h"
#include "passes/list.h"
#include "passes/rewrite.h"
#include "passes/wiring.h"

namespace dwell::test {
namespace {

using namespace passes;
using ::testing::StartsWith;

class LongChains : public PassTest {
 protected:
  Value* image() { return input({1, 4, 3, 3}); }
  Value* tanhs(Value* x, int count) {
    for (int index = 0; index < count; ++index) x = node(unary(Function::tanh), {x});
    return x;
  }
  Value* transposes(Value* x, int count) {
    for (int index = 0; index < count; ++index) x = transpose(x, {0, 1, 3, 2});
    return x;
  }
};

TEST_F(LongChains, AProgramTakes32Steps) {
  for (const PassFunction pass : {simplify_arithmetic, merge_elementwise}) {
    after({pass}, {tanhs(image(), 32)});
    EXPECT_EQ(all<Elementwise>().size(), 1);
    after({pass}, {tanhs(image(), 33)});
    EXPECT_EQ(all<Elementwise>().size(), 2);
    EXPECT_EQ(first<Elementwise>().sources.size(), 32);
  }
  after({fuse_epilogues}, {tanhs(conv(image(), 4), 33)});
  EXPECT_EQ(first<Conv>().as<Conv>()->epilogue.size(), 32);
  EXPECT_EQ(all<Elementwise>().size(), 1);
}

TEST_F(LongChains, StepsThatCombineHaveNoLimitAndKeepTheirNames) {
  Value* x = image();
  for (int index = 0; index < 300; ++index) x = relu(x);
  EXPECT_EQ(after({simplify_arithmetic}, {x}), "Elementwise(clamp)");
  EXPECT_EQ(first<Elementwise>().sources.size(), 300);
  EXPECT_EQ(first<Elementwise>().sources[0], "node0");
}

TEST_F(LongChains, RepeatedNamesDoNotPileUp) {
  std::vector<std::string> names(200);
  for (size_t index = 0; index < names.size(); ++index) names[index] = std::to_string(index);
  Node heir;
  for (int round = 0; round < 50; ++round) add_sources(heir, names);
  EXPECT_EQ(std::set(heir.sources.begin(), heir.sources.end()).size(), 200);
  EXPECT_LE(heir.sources.size(), 4 * 200);
}

TEST_F(LongChains, ElementwiseWorkPassesEightViews) {
  EXPECT_THAT(after({hoist_elementwise}, {relu(transposes(conv(image(), 4), 8))}),
              StartsWith("Conv Elementwise"));
  EXPECT_THAT(after({hoist_elementwise}, {relu(transposes(conv(image(), 4), 9))}),
              StartsWith("Conv Transpose"));
}

TEST_F(LongChains, GathersDissolveInRunsOf64) {
  const auto gathers = [&](int count) {
    Value* x = image();
    for (int index = 0; index < count; ++index) x = node(Gather(1), {x, integers({1, 2, 0, 3})});
    return conv(x, 4);
  };
  after({dissolve_gathers}, {gathers(64)});
  EXPECT_EQ(all<Gather>().size(), 0);
  after({dissolve_gathers}, {gathers(100)});
  EXPECT_THAT(all<Gather>().size(), testing::AnyOf(1, 2));
}

TEST_F(LongChains, AShuffleIsNotSoughtAtTheEndOfAnyDetour) {
  const auto detour = [&](int reshapes) {
    Value* x = image();
    for (int index = 0; index < reshapes; ++index) x = reshape(x, {1, 2, 2, 3, 3});
    return reshape(transpose(x, {0, 2, 1, 3, 4}), {1, 4, 3, 3});
  };
  EXPECT_EQ(after({recognise_shuffles}, {detour(60)}), "Gather");
  after({recognise_shuffles}, {detour(70)});
  EXPECT_EQ(all<Gather>().size(), 0);
}

TEST_F(LongChains, WiringSeesEachKindOfEdit) {
  Value* x = image();
  Value* y = relu(x);
  Node& last = *relu(y)->producer;
  Graph edited = finish({last.output()});
  const auto is_seen = [&](auto edit) {
    const Wiring wiring(edited);
    edit();
    return !wiring.matches(edited);
  };
  EXPECT_FALSE(is_seen([&] { Graph::set_input(last, 0, y); }));
  EXPECT_TRUE(is_seen([&] { Graph::set_input(last, 0, x); }));
  EXPECT_TRUE(is_seen([&] { set_op(last, unary(Function::abs)); }));
  EXPECT_TRUE(is_seen([&] { edited.move_to_end(*y->producer); }));
  EXPECT_TRUE(is_seen([&] { edited.replace(last.output(), y); }));
  EXPECT_TRUE(is_seen([&] { Graph::remove(last); }));
}

}  // namespace
}  // namespace dwell::test
