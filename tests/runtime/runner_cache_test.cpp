#include "runtime/runner_cache.h"

#include <gtest/gtest.h>

#include "base/errors.h"

namespace dwell::test {
namespace {

class CountingEngine final : public Engine {
 public:
  bool optimizes() const override { return false; }
  std::unique_ptr<Runner> prepare(const Graph& graph, std::span<const Shape> shapes) override {
    ++prepared;
    require<InputError>(shapes[0][0] != kRefusedSize, "refused");
    return reference_engine()->prepare(graph, shapes);
  }

  static constexpr int64_t kRefusedSize = 13;
  int prepared = 0;
};

class Cache : public ::testing::Test {
 protected:
  Cache() { graph_.set_outputs({{"x", graph_.add_input("x", DType::f32, {new_free_size()})}}); }

  std::shared_ptr<const Runner> get(int64_t size) {
    const Tensor input(DType::f32, {size});
    return cache_.get(std::span(&input, 1));
  }

  Graph graph_;
  CountingEngine engine_;
  RunnerCache cache_{engine_, graph_, 2};
};

TEST_F(Cache, DropsTheRunnerThatWasUsedLongestAgo) {
  const std::weak_ptr<const Runner> one = get(1);
  const std::weak_ptr<const Runner> two = get(2);
  EXPECT_EQ(get(1), one.lock());
  get(3);
  EXPECT_FALSE(one.expired());
  EXPECT_TRUE(two.expired());
  EXPECT_EQ(engine_.prepared, 3);
}

TEST_F(Cache, LeavesADroppedRunnerUsable) {
  const std::shared_ptr<const Runner> held = get(1);
  get(2);
  get(3);
  EXPECT_EQ(held.use_count(), 1);
  const Tensor input(DType::f32, {1});
  EXPECT_EQ(held->run({&input, 1}, {})[0].shape(), input.shape());
}

TEST_F(Cache, IsUnchangedByAFailure) {
  get(1);
  get(2);
  EXPECT_THROW(get(CountingEngine::kRefusedSize), InputError);
  get(1);
  get(2);
  EXPECT_EQ(engine_.prepared, 3);
}

}  // namespace
}  // namespace dwell::test
