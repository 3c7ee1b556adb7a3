#include "platform/load.h"

#include <gmock/gmock.h>

#include <deque>

namespace dwell {
namespace {

using namespace std::chrono_literals;
using ::testing::Each;

constexpr int kCores = 16;

/// Callers that each start a run as soon as their last has ended.
class Callers : public ::testing::Test {
 protected:
  void start(int wanted = kCores) { teams_.push_back(load_.enter(wanted, kCores, now_)); }
  void end() {
    load_.leave(teams_.front(), now_ += 1ms);
    teams_.pop_front();
  }
  void settle_at(size_t callers) {
    while (teams_.size() > callers) end();
    while (teams_.size() < callers) start();
    for (int run = 0; run < 200; ++run) {
      end();
      start();
    }
  }

  Load load_;
  std::chrono::steady_clock::time_point now_;
  /// The size of each running team, the oldest first.
  std::deque<int> teams_;
};

TEST_F(Callers, ShareTheCoresEvenlyAsTheyComeAndGo) {
  for (const auto& [callers, threads] :
       {std::pair{1, 16}, {4, 4}, {16, 1}, {40, 1}, {3, 5}, {2, 8}, {1, 16}}) {
    settle_at(callers);
    EXPECT_THAT(teams_, Each(threads)) << callers << " callers";
  }
}

TEST_F(Callers, OneThatFindsTheOthersBetweenRunsLeavesThemRoom) {
  settle_at(4);
  while (!teams_.empty()) end();
  start();
  EXPECT_EQ(teams_.back(), 4);
}

TEST_F(Callers, OneThatComesAfterAPauseGetsAllCores) {
  settle_at(4);
  while (!teams_.empty()) end();
  now_ += 1s;
  start();
  EXPECT_EQ(teams_.back(), kCores);
}

TEST_F(Callers, NoneTakesCoresThatAreInUse) {
  start(12);
  start();
  start();
  EXPECT_THAT(teams_, ::testing::ElementsAre(12, 4, 1));
}

}  // namespace
}  // namespace dwell
