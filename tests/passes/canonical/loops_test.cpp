#include <functional>

#include "graph/tensors.h"
#include "ops/control/loop.h"
#include "ops/math/cast.h"
#include "passes/checks.h"
#include "passes/list.h"

namespace dwell::test {
namespace {

class Loops : public PassTest {
 protected:
  using Turn = std::function<Value*(Builder& body, Value* carried, Value* part)>;

  /// How many outputs the pass joins, of a loop that carries one matrix through three turns.
  size_t joins(const Turn& turn, int64_t first_rows = 1) {
    const Tensor yes = cast(make_scalar(1.F), DType::boolean);
    Builder body;
    Value* number = body.node(Cast(DType::f32), {body.input({}, DType::i64)});
    Value* carried = body.input({new_free_size(), 2});
    Value* next = turn(body, carried, body.add(body.constant({1, 2}), number));
    Loop loop;
    loop.bodies = {std::make_shared<const Graph>(body.finish({body.constant(yes), next}))};
    after({passes::join_appended},
          {node(loop, {integers({3}), constant(yes), input({first_rows, 2})})});
    return first<Loop>().as<Loop>()->joins.size();
  }
};

TEST_F(Loops, JoinWhatTheyOnlyAppendOrPrependTo) {
  for (const int64_t rows : {0, 2}) {
    EXPECT_EQ(joins(
                  [](Builder& body, Value* x, Value* part) {
                    return body.concat({x, part}, 0);
                  },
                  rows),
              1);
    EXPECT_EQ(joins(
                  [](Builder& body, Value* x, Value* part) {
                    return body.concat({part, x}, 0);
                  },
                  rows),
              1);
  }
}

TEST_F(Loops, CarryWhatATurnAlsoReadsOrChanges) {
  EXPECT_EQ(joins([](Builder& body, Value* x, Value* /*part*/) {
              return body.concat({x, body.mean(x, {0})}, 0);
            }),
            0);
  EXPECT_EQ(joins([](Builder& body, Value* x, Value* part) {
              return body.relu(body.concat({x, part}, 0));
            }),
            0);
}

}  // namespace
}  // namespace dwell::test
