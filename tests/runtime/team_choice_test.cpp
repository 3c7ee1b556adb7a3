#include "runtime/team_choice.h"

#include <gtest/gtest.h>

namespace dwell::test {
namespace {

using std::chrono::microseconds;

/// How many of 10,000 runs that take these times go alone.
int runs_alone(TeamChoice& choice, int team, int alone) {
  int count = 0;
  for (int run = 0; run < 10'000; ++run) {
    const bool is_alone = choice.prefers_alone();
    // Now and then the system holds a run up.
    choice.record(is_alone, microseconds((is_alone ? alone : team) * (run % 5 == 0 ? 30 : 1)));
    count += is_alone ? 1 : 0;
  }
  return count;
}

TEST(TeamChoice, TriesAShortRunAloneJustOnceIfTheTeamIsFaster) {
  TeamChoice choice;
  EXPECT_EQ(runs_alone(choice, 200, 350), TeamChoice::kWindow);
}

TEST(TeamChoice, NeverTriesALongRun) {
  TeamChoice choice;
  EXPECT_EQ(runs_alone(choice, 1500, 1000), 0);
}

TEST(TeamChoice, FollowsTheCoresAsTheyMove) {
  TeamChoice choice;
  runs_alone(choice, 200, 300);
  EXPECT_GT(runs_alone(choice, 380, 300), 9500);
  EXPECT_LT(runs_alone(choice, 200, 300), 300);
  EXPECT_LT(runs_alone(choice, 280, 300), 500);
  EXPECT_GT(runs_alone(choice, 280, 250), 9000);
}

}  // namespace
}  // namespace dwell::test
