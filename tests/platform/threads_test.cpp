#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <bit>
#include <thread>
#include <utility>
#include <vector>

#include "dwell/error.h"
#include "platform/float_mode.h"
#include "platform/thread_count.h"
#include "platform/thread_pool.h"
#include "support/system.h"

namespace dwell::test {
namespace {

/// Without a futex, as on Windows, libstdc++ 12's `std::latch` can miss its last count.
class Latch {
 public:
  explicit Latch(int count) : count_(count) {}

  void count_down() { --count_; }
  bool try_wait() const { return count_ == 0; }
  void wait() const {
    while (!try_wait()) std::this_thread::yield();
  }
  void arrive_and_wait() {
    count_down();
    wait();
  }

 private:
  std::atomic<int> count_;
};

/// Whether each task ran once, on a member of the team that was doing nothing else.
bool runs_each_task_once(Team& team, int threads, int64_t tasks) {
  std::vector<std::atomic<int>> runs(tasks);
  std::vector<std::atomic<bool>> busy(threads);
  std::atomic<bool> is_sound = true;
  team.for_each(tasks, [&](int64_t task, int member) {
    if (member >= threads || busy[member].exchange(true)) {
      is_sound = false;
      return;
    }
    ++runs[task];
    busy[member] = false;
  });
  for (const std::atomic<int>& count : runs) is_sound = is_sound && count == 1;
  return is_sound;
}

TEST(Team, RunsEachTaskOnce) {
  for (const int threads : {1, 4, 2, 3}) {
    Team team(threads);
    for (int64_t tasks = 0; tasks < 200; ++tasks) {
      ASSERT_TRUE(runs_each_task_once(team, threads, tasks)) << threads << " " << tasks;
    }
  }
}

TEST(Team, RelievesAStragglerFromTheEndOfItsRun) {
  Latch others_done(7);
  std::array<std::vector<std::pair<int64_t, bool>>, 2> calls;
  // The caller's first task lasts until the worker has done all the rest.
  Team(2).for_each_in_runs(8, [&](int64_t task, int member, bool follows) {
    calls.at(member).emplace_back(task, follows);
    task == 0 ? others_done.wait() : others_done.count_down();
  });
  // It may be so quick that it takes the first one too.
  calls[1].resize(7);
  EXPECT_EQ(calls[1],
            (std::vector<std::pair<int64_t, bool>>{
                {4, false}, {5, true}, {6, true}, {7, true}, {3, false}, {2, false}, {1, false}}));
}

TEST(Team, SharesNoWorkerWithAnother) {
  // All five wait for each other, so each must have a thread to itself.
  Latch all_started(5);
  const auto meet = [&](int size) {
    Team(size).for_each(size,
                        [&](int64_t /*task*/, int /*member*/) { all_started.arrive_and_wait(); });
  };
  const std::jthread other(meet, 2);
  meet(3);
  EXPECT_TRUE(all_started.try_wait());
}

TEST(Team, WorksAloneWhileTheCoresAreTaken) {
  const Team first(2);
  Team second(2, {.cores = 2});
  EXPECT_EQ(second.size(), 1);
  EXPECT_TRUE(runs_each_task_once(second, 1, 50));
}

TEST(Team, ServesManyCallers) {
  std::atomic<int> failures = 0;
  std::vector<std::jthread> callers(4);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int run = 0; run < 200; ++run) {
        Team team(3);
        if (!runs_each_task_once(team, 3, 7)) ++failures;
      }
    });
  }
  callers.clear();
  EXPECT_EQ(failures, 0);
}

bool takes_subnormals_as_zero() {
  const volatile float subnormal = 1e-40F;
  const volatile float small = 1e-30F;
  const volatile float from_subnormal = subnormal * 1e30F;
  const volatile float to_subnormal = small * 1e-10F;
  return from_subnormal == 0 && std::bit_cast<uint32_t>(float{to_subnormal}) == 0;
}

TEST(FloatMode, LastsForItsScope) {
  {
    const FloatMode flushing(Subnormals::flushed);
    {
      const FloatMode keeping(Subnormals::kept);
      EXPECT_FALSE(takes_subnormals_as_zero());
    }
    EXPECT_TRUE(takes_subnormals_as_zero());
  }
  EXPECT_FALSE(takes_subnormals_as_zero());
}

TEST(FloatMode, PassesFromTheCallerToItsTeam) {
  for (const Subnormals subnormals : {Subnormals::kept, Subnormals::flushed, Subnormals::kept}) {
    const FloatMode mode(subnormals);
    std::atomic<int> flushing = 0;
    Latch all_started(3);
    Team(3).for_each(3, [&](int64_t /*task*/, int /*member*/) {
      all_started.arrive_and_wait();
      flushing += takes_subnormals_as_zero() ? 1 : 0;
    });
    EXPECT_EQ(flushing, subnormals == Subnormals::flushed ? 3 : 0);
  }
}

class ThreadCount : public ::testing::Test {
 protected:
  void SetUp() override { set_environment("DWELL_THREADS", ""); }
  void TearDown() override { set_environment("DWELL_THREADS", ""); }
};

TEST_F(ThreadCount, FollowsTheEnvironment) {
  set_environment("DWELL_THREADS", "5");
  EXPECT_EQ(default_thread_count(), 5);
  for (const char* setting : {"0", "-2", "two", "3x", "99999999999"}) {
    set_environment("DWELL_THREADS", setting);
    EXPECT_THROW(default_thread_count(), DeviceError) << setting;
  }
}

TEST_F(ThreadCount, FollowsTheAffinityMask) {
  int count = 0;
  std::jthread([&] {
    if (pin_this_thread()) count = default_thread_count();
  }).join();
  EXPECT_EQ(count, 1);
}

}  // namespace
}  // namespace dwell::test
