#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <optional>

#include <algorithm>
#include "concurrency/process.h"
#include "concurrency/workload.h"
#include "plan/block_pool.h"
#include "platform/thread_count.h"

namespace dwell::test {
namespace {

/// About the least at which `classifier` is split between threads.
constexpr int64_t kSmallSide = 12;

TEST(UnderLoad, AMillionRunsFromEightThreadsAreIdenticalInFlatMemory) {
  constexpr int kCallers = 8;
  constexpr int kRuns = kIsSanitized ? 2'000 : 1'000'000;
  const Model model = load_oversubscribed(classifier(), 2);
  // Each caller has its own input, so that runs which shared memory would spoil each other.
  std::vector<Sample> samples;
  samples.reserve(kCallers);
  for (int caller = 0; caller < kCallers; ++caller) samples.emplace_back(model, kSmallSide, caller);
  ASSERT_GT(model.explain({{"x", samples[0].shape()}}).arena_bytes, 0);
  ASSERT_EQ(workers_woken_by([&] { samples[0].is_repeated_by(model); }), 1);

  std::atomic<int> identical = 0;
  const auto run = [&](int runs) {
    on_threads(kCallers, [&](int caller) {
      for (int done = 0; done < runs / kCallers; ++done) {
        if (samples[caller].is_repeated_by(model))
          identical.fetch_add(1, std::memory_order_relaxed);
      }
    });
  };
  run(kRuns / 10);
  const int64_t warm = resident_kilobytes();
  run(kRuns - (kRuns / 10));
  EXPECT_EQ(identical, kRuns);
  if (kIsSanitized) return;
  // About one byte for each run.
  EXPECT_LT(resident_kilobytes() - warm, 1024);
}

TEST(UnderLoad, ManyModelsShareOnePool) {
  std::vector<Model> models;
  std::vector<Sample> samples;
  for (const int threads : {1, 2, 3, 5, 8, 2}) {
    samples.emplace_back(models.emplace_back(load_oversubscribed(classifier(), threads)),
                         24 + threads);
  }
  on_threads(4, [&](int caller) {
    for (size_t run = 0; run < 30; ++run) {
      const size_t index = (run + caller) % models.size();
      EXPECT_TRUE(samples[index].is_repeated_by(models[index])) << index;
    }
  });
  // Teams that overlap may together fill the machine, but no more.
  EXPECT_LT(std::ssize(workers()), std::max(8, usable_cores()));
}

TEST(UnderLoad, PlansAreMadeAndDroppedWhileOthersRun) {
  // The second has two regions.
  for (const OnnxFile& file :
       {classifier(), classifier().node("NonZero", {"y"}, "z").output("z")}) {
    const Model model = load_oversubscribed(file, 3);
    std::vector<Sample> samples;
    for (int64_t side = 10; side < 23; ++side) samples.emplace_back(model, side);
    on_threads(6, [&](int caller) {
      for (size_t run = 0; run < 20; ++run) {
        const Sample& sample = samples[run * caller % samples.size()];
        EXPECT_TRUE(sample.is_repeated_by(model));
        EXPECT_FALSE(model.explain({{"x", sample.shape()}}).steps.empty());
      }
    });
  }
}

TEST(UnderLoad, IdleMemoryIsFreedWhileOthersRunLoadAndUnload) {
  const OnnxFile file = classifier();
  const Model model = file.load({.threads = 1});
  const std::array samples = {Sample(model, 8), Sample(model, 20), Sample(model, 40)};
  // A second passes whenever it is read.
  set_idle_clock([] {
    static std::atomic<int> seconds = 0;
    return IdleTime(std::chrono::seconds(seconds.fetch_add(1, std::memory_order_relaxed)));
  });
  on_threads(4, [&](int caller) {
    for (size_t run = 0; run < 60; ++run) {
      const Sample& sample = samples[(run + caller) % samples.size()];
      EXPECT_TRUE(sample.is_repeated_by(caller == 0 ? file.load({.threads = 1}) : model));
    }
  });
  set_idle_clock(nullptr);
}

TEST(UnderLoad, LoadingAndUnloadingLeavesNothingBehind) {
  const OnnxFile file = classifier();
  const Sample sample(file.load({.threads = 2}), 24);
  const auto churn = [&](int loads) {
    on_threads(4, [&](int /*caller*/) {
      for (int load = 0; load < loads; ++load) {
        EXPECT_TRUE(sample.is_repeated_by(file.load({.threads = 2})));
      }
    });
  };
  churn(kIsSanitized ? 2 : 50);
  const int64_t warm = resident_kilobytes();
  const int64_t files = open_files();
  const size_t threads = workers().size();
  churn(kIsSanitized ? 10 : 250);
  EXPECT_EQ(open_files(), files);
  EXPECT_EQ(workers().size(), threads);
  if (kIsSanitized) return;
  // About one kilobyte for each model.
  EXPECT_LT(resident_kilobytes() - warm, 1024);
}

TEST(UnderLoad, AModelEndsWithItsLastCopyOnAnyThread) {
  for (int round = 0; round < 10; ++round) {
    std::vector<std::optional<Model>> copies(4, load_oversubscribed(classifier(), 2));
    const Sample sample(copies[0].value(), 24);
    on_threads(4, [&](int caller) {
      EXPECT_TRUE(sample.is_repeated_by(copies[caller].value()));
      copies[caller].reset();
    });
  }
}

TEST(UnderLoad, AModelTakesNoMoreThreadsThanThereAreCpus) {
  const auto threads_for = [](int asked) {
    return classifier().load({.threads = asked}).explain({{"x", {1, 4, 64, 64}}}).threads;
  };
  EXPECT_EQ(threads_for(100'000), std::min(usable_cpus(), kMaxThreads));
  on_one_cpu([&] { EXPECT_EQ(threads_for(8), 1); });
}

TEST(UnderLoad, AMaskThatNarrowsAfterLoadingIsObeyed) {
  if (usable_cpus() == 1) GTEST_SKIP() << "there is only one CPU";
  const Model model = classifier().load({.threads = 2});
  const Sample sample(model, 64);
  const auto run = [&] { EXPECT_TRUE(sample.is_repeated_by(model)); };
  EXPECT_EQ(workers_woken_by(run), 1);
  on_one_cpu([&] { EXPECT_EQ(workers_woken_by(run), 0); });
}

TEST(UnderLoad, EightThreadsOnOneCpuGiveTheSameResult) {
  const Model model = load_oversubscribed(classifier(), 8);
  const Sample sample(model, 64);
  on_one_cpu(
      [&] { EXPECT_EQ(workers_woken_by([&] { EXPECT_TRUE(sample.is_repeated_by(model)); }), 7); });
}

}  // namespace
}  // namespace dwell::test
