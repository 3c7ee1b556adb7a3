#include "concurrency/process.h"

#include <gtest/gtest.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <latch>
#include <map>
#include <optional>
#include <thread>
#include <utility>

#include "base/errors.h"

namespace dwell::test {
namespace {

constexpr std::chrono::seconds kPatience(60);

/// How often each worker has gone to sleep, once all stay asleep.
std::map<pid_t, std::string> naps_at_rest() {
  std::optional<std::map<pid_t, std::string>> naps;
  EXPECT_TRUE(eventually([&] {
    const auto earlier = std::exchange(naps, std::nullopt);
    // In this order, as a nap is counted only when it begins.
    if (!std::ranges::all_of(workers(), is_asleep)) return false;
    naps.emplace();
    for (const pid_t worker : workers()) {
      (*naps)[worker] = status_of(worker, "voluntary_ctxt_switches");
    }
    return naps == earlier;
  })) << "a worker never rests";
  return naps.value_or(std::map<pid_t, std::string>());
}

}  // namespace

void on_threads(int count, const std::function<void(int)>& work) {
  std::latch start(count);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index) {
    threads.emplace_back([&, index] {
      start.arrive_and_wait();
      work(index);
    });
  }
}

void on_one_cpu(const std::function<void()>& work) {
  on_threads(1, [&](int /*index*/) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    work();
  });
}

bool holds_in_child(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(kPatience.count());
    _exit(check() ? 0 : 1);
  }
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

bool eventually(const std::function<bool()>& is_so) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!is_so()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

std::string status_of(pid_t thread, const std::string& field) {
  std::ifstream status(text("/proc/self/task/", thread, "/status"));
  for (std::string word; status >> word;) {
    if (word == field + ":" && status >> word) return word;
  }
  return "";
}

int64_t resident_kilobytes() { return std::stoll(status_of(getpid(), "VmRSS")); }

int64_t open_files() {
  return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd"));
}

std::vector<pid_t> workers() {
  std::vector<pid_t> found;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    const pid_t thread = std::stoi(task.path().filename());
    if (status_of(thread, "Name") == "dwell") found.push_back(thread);
  }
  return found;
}

bool is_asleep(pid_t thread) {
  // The state also reads S for a thread that lost its CPU on the way to sleep. This file does not.
  std::string call;
  std::ifstream(text("/proc/self/task/", thread, "/syscall")) >> call;
  return call != "running" && status_of(thread, "State") == "S";
}

int workers_woken_by(const std::function<void()>& work) {
  auto before = naps_at_rest();
  work();
  int woken = 0;
  for (const auto& [worker, naps] : naps_at_rest()) woken += naps != before[worker] ? 1 : 0;
  return woken;
}

}  // namespace dwell::test
