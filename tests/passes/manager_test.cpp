#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <set>

#include "graph/tensors.h"
#include "ops/math/cast.h"
#include "ops/math/quantize.h"
#include "ops/nn/conv.h"
#include "ops/shape/gather.h"
#include "ops/shape/reshape.h"
#include "passes/checks.h"
#include "passes/list.h"
#include "passes/passes.h"
#include "support/cases.h"
#include "support/random_networks.h"
#include "support/temporary_folder.h"

namespace dwell::test {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Manager = PassTest;

TEST_F(Manager, LeavesAFloatGraphAloneWithoutOptimization) {
  Value* sum = conv(input({1, 3, 4, 4}), 4);
  Graph network = finish({relu(add(sum, mul(scalar(2), scalar(3))))});
  run_passes(network, {.optimize = false});
  EXPECT_EQ(summary(network), "Conv Elementwise(mul) Elementwise(add) Elementwise(clamp)");
}

TEST_F(Manager, TrimsToTheTensorsAskedForAndKeepsUnusedInputs) {
  Value* middle = conv(input({1, 3, 4, 4}), 4);
  const std::string name = middle->name;
  Graph network = finish({add(middle, input({1, 4, 4, 4}))});
  run_passes(network, {.outputs = {name}});
  EXPECT_EQ(summary(network), "Conv");
  EXPECT_EQ(network.outputs().at(0).name, name);
  EXPECT_EQ(network.inputs().size(), 2);
}

TEST_F(Manager, RefusesUnknownAndRepeatedOutputs) {
  Graph network = finish({relu(input({2}))});
  EXPECT_THAT([&] { run_passes(network, {.outputs = {"nothing"}}); },
              ThrowsMessage<InputError>(HasSubstr("no tensor named 'nothing'")));
  EXPECT_THAT(
      [&] {
        run_passes(network, {.outputs = {"value0", "value0"}});
      },
      ThrowsMessage<InputError>(HasSubstr("twice")));
}

TEST_F(Manager, DumpsTheGraphAfterEachPass) {
  const test::TemporaryFolder temporary;
  const auto folder = temporary.path() / "dumps";
  Graph network = finish({relu(conv(input({1, 3, 4, 4}), 4))});
  run_passes(network, {.dump_folder = folder});

  const std::set<std::filesystem::path> files(std::filesystem::directory_iterator(folder), {});
  size_t count = 0;
  for (const passes::Phase& phase : passes::phases()) {
    if (phase.purpose == passes::Purpose::speed) count += phase.passes.size();
  }
  EXPECT_EQ(files.size(), 2 * (count + 2));
  EXPECT_EQ(files.begin()->filename(), "00-read.dot");
  EXPECT_TRUE(files.contains(folder / "01-trim.txt"));
  std::string last;
  std::getline(std::ifstream(*files.rbegin()), last, '\0');
  EXPECT_THAT(last, HasSubstr("then clamp"));

  EXPECT_THAT([&] { run_passes(network, {.dump_folder = folder / "01-trim.txt"}); },
              ThrowsMessage<InputError>(HasSubstr("cannot create")));
}

TEST_F(Manager, StopsAfterThePassThatADumpHasTheNumberOf) {
  const Graph network = finish({relu(conv(input({1, 3, 4, 4}), 4))});
  std::vector<std::string> results;
  for (int last = 1; last < 100; ++last) {
    Graph stopped = network.clone();
    run_passes(stopped, {.stop_after = last});
    if (results.empty() || results.back() != summary(stopped)) results.push_back(summary(stopped));
  }
  EXPECT_THAT(results, ::testing::ElementsAre("Conv Elementwise(clamp)", "Conv(clamp)"));
}

using Constants = PassTest;

TEST_F(Constants, FoldsArithmeticAndStaticSizes) {
  Value* x = free_image(6);
  Value* channels = node(Gather(0), {node(ShapeOf(), {x}), integers({1})});
  Value* y = mul(add(x, mul(scalar(2), scalar(3))), node(Cast(DType::f32), {channels}));
  EXPECT_EQ(after({passes::propagate_constants}, {y}), "Elementwise(add) Elementwise(mul)");
}

TEST_F(Constants, KeepsFreeSizes) {
  Value* batch = node(Gather(0), {node(ShapeOf(), {free_image(6)}), integers({0})});
  EXPECT_EQ(after({passes::propagate_constants}, {batch}), "ShapeOf Gather");
}

TEST_F(Constants, ExpandsQuantizedWeightsOnlyWhenAsked) {
  const auto build = [&] {
    Value* weights = constant(random.tensor(DType::i8, {4}));
    return add(input({4}), node(Dequantize({{0.5F}, {1}}), {weights}));
  };
  EXPECT_EQ(after({passes::propagate_constants}, {build()}), "Dequantize Elementwise(add)");
  EXPECT_EQ(after({passes::expand_constants}, {build()}), "Elementwise(add)");
}

TEST_F(Constants, NamesTheNodeThatCannotBeComputed) {
  Graph network =
      finish({node(Gather(0), {constant(Shape{3}), node(Cast(DType::i64), {scalar(7)})})});
  EXPECT_THAT([&] { run_passes(network, {}); }, ThrowsMessage<Error>(HasSubstr("(Gather)")));
}

std::set<std::string> convolution_sources(const Graph& graph) {
  std::set<std::string> sources;
  for (const Node& node : graph.nodes()) {
    if (node.as<Conv>() != nullptr) sources.insert(node.sources.begin(), node.sources.end());
  }
  return sources;
}

void expect_equal_networks(bool quantized) {
  for (int seed = 0; seed < cases(120); ++seed) {
    SCOPED_TRACE(text("seed ", seed));
    auto [plain, inputs] = random_network(
        seed, {.quantized = quantized, .free_sizes = seed % 3 == 0, .most_pixels = 12});
    Graph optimized = plain.clone();
    run_passes(plain, {.optimize = false});
    run_passes(optimized, {});
    expect_same_results(optimized, plain, inputs);
    EXPECT_THAT(convolution_sources(optimized),
                ::testing::IsSupersetOf(convolution_sources(plain)));
    for (const Node& node : optimized.nodes()) {
      EXPECT_EQ(node.as<Transpose>(), nullptr);
      if (quantized) {
        EXPECT_NE(node.output()->dtype, DType::f32) << node.label();
      }
    }
  }
}

TEST(RandomNetworks, KeepTheirResultsInFloat) { expect_equal_networks(false); }
TEST(RandomNetworks, KeepEveryBitIn8Bits) { expect_equal_networks(true); }

}  // namespace
}  // namespace dwell::test
