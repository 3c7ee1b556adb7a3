#include "graph/graph.h"

#include <gmock/gmock.h>

#include <cmath>

#include "graph/print.h"
#include "graph/tensors.h"
#include "graph/verify.h"
#include "ops/math/elementwise.h"
#include "support/networks.h"

namespace dwell::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// y = relu(x) * relu(x) + bias.
class SmallGraph : public ::testing::Test {
 protected:
  std::string complaint() const {
    try {
      verify(graph);
    } catch (const ModelError& error) {
      return error.what();
    }
    return "";
  }

  Builder b;
  Value* x = b.input({new_free_size(), 2});
  Value* positive = b.relu(x);
  Value* square = b.mul(positive, positive);
  Value* bias = b.constant(Shape{2});
  Value* y = b.add(square, bias);
  Graph graph = b.finish({y});
};

TEST_F(SmallGraph, ReplacingMovesEveryUse) {
  graph.replace(positive, x);
  EXPECT_THAT(square->producer->inputs, ElementsAre(x, x));
  EXPECT_EQ(complaint(), "");
  graph.sweep();
  EXPECT_EQ(graph.nodes().size(), 2);
  EXPECT_FALSE(graph.by_name().contains("value1"));
}

TEST_F(SmallGraph, UsersStayExactAsOneUseAfterAnotherMoves) {
  Node& product = *square->producer;
  Node& first = *positive->producer;
  Graph::set_input(product, 0, x);
  EXPECT_THAT(positive->users, ElementsAre(&product));
  EXPECT_THAT(positive->read_as, ElementsAre(1));
  EXPECT_EQ(complaint(), "");
  Graph::set_input(product, 1, x);
  Graph::remove(first);
  EXPECT_THAT(x->users, ElementsAre(&product, &product));
  EXPECT_EQ(complaint(), "");
}

TEST_F(SmallGraph, OutputsThatMeetInOneValueMoveOnTogether) {
  graph.set_outputs({{"a", y}, {"b", x}, {"c", square}});
  graph.replace(y, square);
  graph.replace(square, positive);
  EXPECT_THAT(graph.output_indices(positive), testing::UnorderedElementsAre(0, 2));
  EXPECT_TRUE(graph.output_indices(y).empty());
  EXPECT_EQ(graph.outputs()[0].value, positive);
  EXPECT_EQ(complaint(), "");
}

TEST_F(SmallGraph, AnOutputKeepsItsNameWhenReplaced) {
  graph.replace(y, positive);
  Graph::remove(*y->producer);
  EXPECT_THAT(graph.snapshot(), ElementsAre(positive->producer));
  EXPECT_EQ(graph.outputs()[0].name, "value4");
  EXPECT_EQ(graph.outputs()[0].value, positive);
  EXPECT_EQ(complaint(), "");
}

TEST_F(SmallGraph, ACloneChangesAlone) {
  const std::string before = to_text(graph);
  Graph copy = graph.clone();
  EXPECT_EQ(to_text(copy), before);
  copy.set_outputs({{"x", copy.inputs()[0]}});
  copy.sweep();
  EXPECT_TRUE(copy.nodes().empty());
  EXPECT_EQ(to_text(graph), before);
}

TEST_F(SmallGraph, VerifyFindsANodeAheadOfItsProducer) {
  graph.add(unary(Function::abs), {y}, {}, positive->producer);
  EXPECT_THAT(complaint(), HasSubstr("'value4' is read before it is computed"));
}

TEST_F(SmallGraph, VerifyFindsAMissingUser) {
  positive->users.pop_back();
  EXPECT_THAT(complaint(), HasSubstr("users of tensor 'value1'"));
}

TEST_F(SmallGraph, VerifyFindsAStrayOutputFlag) {
  square->is_output = true;
  EXPECT_THAT(complaint(), HasSubstr("list of outputs"));
}

TEST_F(SmallGraph, VerifyFindsAConstantOfAnotherShape) {
  bias->shape = {1, 2};
  EXPECT_THAT(complaint(), HasSubstr("but holds float32[2]"));
}

TEST_F(SmallGraph, VerifyFindsBadQuantization) {
  x->quantization = Quantization{{1}, {0}};
  EXPECT_THAT(complaint(), HasSubstr("'value0': float32 cannot be quantized"));
}

TEST_F(SmallGraph, VerifyAcceptsVagueShapesButNotWrongOnes) {
  y->shape = {new_free_size(), new_free_size()};
  EXPECT_EQ(complaint(), "");
  y->shape[1] = 3;
  EXPECT_THAT(complaint(), HasSubstr("gives float32[?, 2], but float32[?, 3] is recorded"));
  y->shape = {5, 2};
  EXPECT_THAT(complaint(), HasSubstr("float32[5, 2] is recorded"));
}

TEST_F(SmallGraph, PrintsOneLinePerNode) {
  EXPECT_EQ(to_text(graph),
            "input %0 'value0': float32[?, 2]\n"
            "%1 'value1': float32[?, 2] = Elementwise(%0) clamp(0, inf)  # 'node0'\n"
            "%2 'value2': float32[?, 2] = Elementwise(%1, %1) mul(x, #1)  # 'node1'\n"
            "%3 'value4': float32[?, 2] = Elementwise(%2, float32[2]) add(x, #1)  # 'node2'\n"
            "output 'value4' = %3\n");
}

TEST_F(SmallGraph, GraphvizKeepsNamesAsText) {
  x->name = "a\"\\N\n&lt;";
  const std::string dot = to_graphviz(graph);
  EXPECT_THAT(dot, HasSubstr(R"(v0 [label="'a\"\\N\\x0a&amp;lt;'")"));
  EXPECT_THAT(dot, HasSubstr("v0 -> v1"));
  EXPECT_THAT(dot, HasSubstr("v3 -> out0"));
}

TEST(Quantization, MustBeUsable) {
  const auto check = [](const Quantization& parameters) { verify(parameters, DType::i8, {2, 3}); };
  EXPECT_NO_THROW(check({{1, 2, 3}, {-128, 0, 127}, 1}));
  for (const Quantization& bad : std::vector<Quantization>{{},
                                                           {{0}, {0}},
                                                           {{NAN}, {0}},
                                                           {{INFINITY}, {0}},
                                                           {{1}, {128}},
                                                           {{1, 1}, {0}},
                                                           {{1, 1}, {0, 0}, 1},
                                                           {{1, 1}, {0, 0}, 2}}) {
    EXPECT_THROW(check(bad), ModelError);
  }
}

}  // namespace
}  // namespace dwell::test
