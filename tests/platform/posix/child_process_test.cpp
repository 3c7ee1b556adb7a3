#include "platform/child_process.h"

#include <gtest/gtest.h>
#include <pthread.h>

#include <unistd.h>
#include <atomic>

#include <csignal>
#include <stdexcept>

namespace dwell::test {
namespace {

constexpr std::chrono::hours kAmpleTime(1);

TEST(ChildProcess, AnswersAndLeavesItsParentAsItWas) {
  std::string state = "as it was";
  EXPECT_EQ(call_in_child([&] { return state = "changed"; }, kAmpleTime), "changed");
  EXPECT_EQ(state, "as it was");
}

TEST(ChildProcess, AnswersWhereChildrenAreReapedUnasked) {
  const auto handler = std::signal(SIGCHLD, SIG_IGN);
  EXPECT_EQ(call_in_child([] { return "here"; }, kAmpleTime), "here");
  std::signal(SIGCHLD, handler);
}

TEST(ChildProcess, GivesNothingIfItsTaskFails) {
  const auto throws = []() -> std::string { throw std::runtime_error("failed"); };
  const auto dies = [] { return std::to_string(std::raise(SIGKILL)); };
  const auto overflows = [] { return std::string(2 << 20, 'x'); };
  const auto hangs = [] { return std::to_string(pause()); };
  EXPECT_EQ(call_in_child(throws, kAmpleTime), std::nullopt);
  EXPECT_EQ(call_in_child(dies, kAmpleTime), std::nullopt);
  EXPECT_EQ(call_in_child(overflows, kAmpleTime), std::nullopt);
  EXPECT_EQ(call_in_child(hangs, std::chrono::seconds(1)), std::nullopt);
}

TEST(ChildProcess, RunsNoHandlerForForks) {
  static std::atomic<int> calls = 0;
  pthread_atfork([] { ++calls; }, nullptr, nullptr);
  EXPECT_EQ(call_in_child([] { return "here"; }, kAmpleTime), "here");
  EXPECT_EQ(calls, 0);
}

}  // namespace
}  // namespace dwell::test
