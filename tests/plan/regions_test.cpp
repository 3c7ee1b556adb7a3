#include "plan/regions.h"

#include <gmock/gmock.h>

#include "ops/control/branch.h"
#include "ops/math/logic.h"
#include "ops/math/search.h"
#include "ops/shape/gather.h"
#include "ops/shape/reshape.h"
#include "ops/shape/slice.h"
#include "support/networks.h"

namespace dwell::test {
namespace {

using ::testing::ElementsAre;

class Regions : public ::testing::Test, public Builder {
 protected:
  /// Each region's operators. A star follows for each input whose elements are fixed.
  std::vector<std::string> cut(const std::vector<Value*>& outputs) {
    std::vector<std::string> texts;
    for (const Region& region : cut_into_regions(finish(outputs)).regions) {
      std::string& names = texts.emplace_back();
      for (const Node& each : region.graph.nodes())
        names += text(names.empty() ? "" : " ", each.op->name());
      names.append(region.fixed_inputs, '*');
    }
    return texts;
  }

  Value* image() { return input({new_free_size(), 4, 8, 8}); }

  /// x or its ReLU.
  Value* branch(Value* condition, Value* x) {
    Branch op;
    for (const bool holds : {false, true}) {
      Builder body;
      Value* inner = body.input(x->shape);
      op.bodies.push_back(
          std::make_shared<const Graph>(body.finish({holds ? body.relu(inner) : inner})));
    }
    return node(op, {condition, x});
  }
};

TEST_F(Regions, SizesThatFollowFromShapesEndNone) {
  Value* x = conv(image(), 4);
  Value* same = node(Reshape(Reshape::Rule::target), {x, node(ShapeOf(), {x})});
  EXPECT_THAT(cut({conv(same, 4)}), ElementsAre("Conv ShapeOf Reshape Conv"));
}

TEST_F(Regions, LayersBehindAFedSizeArePlannedByShapeAlone) {
  Value* x = conv(image(), 4);
  Value* crop = node(Slice(), {x, integers({0}), input({1}, DType::i64), integers({2})});
  EXPECT_THAT(cut({conv(crop, 4)}), ElementsAre("Conv", "Slice*", "Conv"));
}

TEST_F(Regions, WorkThatNeedsNoSearchRunsAheadOfIt) {
  Value* x = image();
  Value* found = reshape(node(NonZero(), {input({5})}), {-1});
  Value* picked = node(Gather(0), {conv(x, 4), found});
  EXPECT_THAT(cut({conv(picked, 4)}), ElementsAre("Conv", "NonZero", "Reshape Gather Conv"));
}

TEST_F(Regions, ABranchOnShapesIsLeftToPlanning) {
  Value* x = image();
  Value* is_single =
      node(Compare(Compare::Kind::equal), {slice(node(ShapeOf(), {x}), 0, 0, 1), integers({1})});
  EXPECT_THAT(cut({conv(branch(is_single, x), 4)}),
              ElementsAre("ShapeOf Slice Compare Branch Conv"));
}

TEST_F(Regions, ABranchOnValuesIsOneOfItsOwn) {
  Value* x = conv(image(), 4);
  EXPECT_THAT(cut({conv(branch(input({}, DType::boolean), x), 4)}),
              ElementsAre("Conv", "Branch", "Conv"));
}

}  // namespace
}  // namespace dwell::test
