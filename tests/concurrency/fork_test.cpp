#include <gtest/gtest.h>

#include <atomic>
#include <latch>
#include <thread>

#include "concurrency/process.h"
#include "concurrency/workload.h"
#include "platform/thread_pool.h"

namespace dwell::test {
namespace {

class Fork : public ::testing::Test {
 protected:
  void SetUp() override {
    if (kIsSanitized) GTEST_SKIP() << "a sanitizer's own locks do not survive a fork";
  }

  /// Whether the model gives the same answer. It ends only if this process has a worker.
  bool works() const {
    std::latch both(2);
    Team(2).for_each(2, [&](int64_t /*task*/, int /*member*/) { both.arrive_and_wait(); });
    return sample_.is_repeated_by(model_);
  }

  const Model model_ = load_oversubscribed(classifier(), 3);
  const Sample sample_{model_, 32};
};

TEST_F(Fork, AfterARunLeavesTheModelWorkingInEachGeneration) {
  EXPECT_TRUE(holds_in_child([&] { return works() && holds_in_child([&] { return works(); }); }));
  EXPECT_TRUE(works());
}

TEST_F(Fork, FreesThePoolThatAnotherThreadHasBorrowed) {
  std::latch inside(2);
  std::latch forked(1);
  const std::jthread borrower([&] {
    Team(2).for_each(2, [&](int64_t /*task*/, int /*member*/) {
      inside.count_down();
      forked.wait();
    });
  });
  inside.wait();
  EXPECT_TRUE(holds_in_child([&] { return works(); }));
  forked.count_down();
}

TEST_F(Fork, IsSafeWhileOthersRunPlanLoadAndUnload) {
  const OnnxFile file = classifier();
  const auto load = [&] { return file.load({.threads = 1}); };
  const Sample loaded(load(), 8);
  const auto plan = [&](int64_t side) {
    return !model_.explain({{"x", {1, 4, side, side}}}).steps.empty();
  };
  std::atomic<bool> is_over = false;
  on_threads(4, [&](int role) {
    for (int64_t turn = 0; !is_over; ++turn) {
      switch (role) {
        case 0: EXPECT_TRUE(sample_.is_repeated_by(model_)); break;
        case 1: EXPECT_TRUE(plan(4 + (turn % 20))); break;
        case 2: EXPECT_TRUE(loaded.is_repeated_by(load())); break;
        default:
          EXPECT_TRUE(
              holds_in_child([&] { return works() && plan(50) && loaded.is_repeated_by(load()); }));
          is_over = turn == 40 || HasFailure();
      }
    }
  });
}

}  // namespace
}  // namespace dwell::test
