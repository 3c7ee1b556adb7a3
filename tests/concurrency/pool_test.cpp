#include "platform/thread_pool.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <latch>

#include "concurrency/process.h"

namespace dwell::test {
namespace {

/// Calls `visit(member)` on each member of a team of `size`, all at once.
void on_each_member(int size, const std::function<void(int)>& visit) {
  std::latch all(size);
  Team(size).for_each(size, [&](int64_t /*task*/, int member) {
    all.arrive_and_wait();
    visit(member);
  });
}

TEST(Pool, WakesOnlyTheTeamAndSleepsAfterwards) {
  const auto meet = [](int size) { return [size] { on_each_member(size, [](int) {}); }; };
  EXPECT_EQ(workers_woken_by(meet(5)), 4);
  EXPECT_EQ(workers_woken_by(meet(3)), 2);
  EXPECT_EQ(workers_woken_by([] { usleep(50'000); }), 0);
}

TEST(Pool, LetsTheCallerSleepWhileAWorkerIsLate) {
  const pid_t caller = gettid();
  std::latch caller_is_done(1);
  on_each_member(2, [&](int member) {
    if (member == 0) return caller_is_done.count_down();
    caller_is_done.wait();
    EXPECT_TRUE(eventually([&] { return is_asleep(caller); }));
  });
}

TEST(Pool, KeepsItsWorkersOnTheCpusOfTheCaller) {
  const auto expect_callers_cpus = [] {
    const std::string cpus = status_of(gettid(), "Cpus_allowed_list");
    ASSERT_FALSE(cpus.empty());
    on_each_member(3, [&](int) { EXPECT_EQ(status_of(gettid(), "Cpus_allowed_list"), cpus); });
  };
  expect_callers_cpus();
  on_one_cpu(expect_callers_cpus);
  expect_callers_cpus();
}

TEST(Pool, LeavesSignalsToTheApplicationsThreads) {
  on_each_member(3, [](int member) {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    EXPECT_EQ(sigismember(&blocked, SIGINT), member == 0 ? 0 : 1);
    EXPECT_EQ(sigismember(&blocked, SIGSEGV), 0);
  });
}

}  // namespace
}  // namespace dwell::test
