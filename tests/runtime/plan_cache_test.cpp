#include "runtime/plan_cache.h"

#include <gtest/gtest.h>

#include "base/errors.h"
#include "graph/tensors.h"
#include "support/networks.h"

namespace dwell::test {
namespace {

/// A region that adds a row of four numbers to a matrix.
class Cache : public ::testing::Test, public Builder {
 protected:
  Cache()
      : region_{.graph = finish({add(input({new_free_size(), new_free_size()}), constant({4}))})} {}

  std::shared_ptr<const CompiledPlan> get(PlanCache& cache, const Shape& shape, int threads = 1) {
    const Tensor matrix(DType::f32, shape);
    return cache.get({region_, {&matrix, 1}, 0, threads}, backend_);
  }

  /// How many of the plans for 1 to `count` rows are left after all were made.
  int64_t survivors(PlanCache& cache, int64_t count) {
    std::vector<std::weak_ptr<const CompiledPlan>> plans;
    for (int64_t rows = 1; rows <= count; ++rows) plans.push_back(get(cache, {rows, 4}));
    return std::ranges::count_if(plans, [](const auto& plan) { return !plan.expired(); });
  }

  Region region_;
  Backend backend_ = open_backend({.threads = 1});
};

TEST_F(Cache, HoldsAsManyPlansAsFitItsBytes) {
  PlanCache small(100 << 10);
  PlanCache large(200 << 10);
  const int64_t few = survivors(small, 500);
  EXPECT_GT(few, 8);
  EXPECT_LT(few, 250);
  EXPECT_NEAR(survivors(large, 500), 2 * few, 1);
}

TEST_F(Cache, DropsThePlanThatWasUsedLongestAgo) {
  PlanCache cache(0);
  const std::weak_ptr<const CompiledPlan> used = get(cache, {1, 4});
  const std::shared_ptr<const CompiledPlan> held = get(cache, {2, 4});
  for (int64_t rows = 3; rows < 20; ++rows) {
    get(cache, {rows, 4});
    EXPECT_EQ(get(cache, {1, 4}), used.lock());
  }
  EXPECT_EQ(held.use_count(), 1);
}

TEST_F(Cache, TellsTeamsOfDifferentSizesApart) {
  PlanCache cache(1 << 20);
  EXPECT_EQ(get(cache, {1, 4}, 2)->plan.threads, 2);
  EXPECT_EQ(get(cache, {1, 4}, 1)->plan.threads, 1);
}

TEST_F(Cache, TellsFixedInputsApartByTheirElements) {
  region_.fixed_inputs = 1;
  PlanCache cache(1 << 20);
  Tensor row = make_tensor<float>({1, 4}, {1, 2, 3, 4});
  const auto first = cache.get({region_, {&row, 1}}, backend_);
  row.elements<float>()[3] = 5;
  EXPECT_NE(cache.get({region_, {&row, 1}}, backend_), first);
  row.elements<float>()[3] = 4;
  EXPECT_EQ(cache.get({region_, {&row, 1}}, backend_), first);
}

TEST_F(Cache, IsUnchangedByAFailure) {
  PlanCache cache(0);
  const std::weak_ptr<const CompiledPlan> plan = get(cache, {1, 4});
  for (int64_t columns = 5; columns < 20; ++columns) {
    EXPECT_THROW(get(cache, {1, columns}), InputError);
  }
  EXPECT_EQ(get(cache, {1, 4}), plan.lock());
}

}  // namespace
}  // namespace dwell::test
