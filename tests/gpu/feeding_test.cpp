#include <gmock/gmock.h>

#include <future>
#include <latch>
#include <numeric>
#include <set>

#include "gpu/altered_driver.h"
#include "gpu/bindings.h"
#include "gpu/harness.h"
#include "support/networks.h"

namespace dwell::test {
namespace {

using gpu::Channel;

/// Has a device with memory of its own.
class GpuFeeding : public ::testing::Test {
 protected:
  /// Doubles each element, in rounds of `kImages`.
  void compile() {
    Builder b;
    const Shape shape = {kImages, kWidth};
    Value* x = b.input(shape);
    plan_.emplace(make_plan(b.finish({b.add(x, x)}), {{&shape, 1}}, *device_));
    executable_ = device_->compile(*plan_);
  }

  void expect_doubling(int64_t rounds, float first) const {
    Tensor input(DType::f32, {rounds * kImages, kWidth});
    const std::span<float> numbers = input.elements<float>();
    std::iota(numbers.begin(), numbers.end(), first);
    Tensor output(DType::f32, input.shape());
    RunContext context;
    executable_->run({{&input, 1}, {&output, 1}, {.images = kImages, .rounds = rounds}}, context);
    EXPECT_TRUE(std::ranges::equal(output.elements<float>(), numbers, {}, {},
                                   [](float number) { return 2 * number; }));
  }

  static constexpr int64_t kImages = 2;
  static constexpr int64_t kWidth = 301;
  AlteredDriver driver_;
  std::unique_ptr<Device> device_ = open_gpu(&driver_);
  std::optional<Plan> plan_;
  std::unique_ptr<Executable> executable_;
};

TEST_F(GpuFeeding, CopiesPassThroughAFewPinnedBuffers) {
  size_t pins = 0;
  BlockPool pinned([&](int64_t bytes) {
    ++pins;
    return driver_.pin(bytes);
  });
  Channel channel(driver_, pinned);
  std::vector<uint32_t> words((Channel::kStages + 2) * Channel::kStageBytes / sizeof(uint32_t));
  const int64_t bytes = std::ssize(std::as_bytes(std::span(words)));
  const gpu::Memory memory = driver_.allocate(bytes);
  for (const int threads : {1, 3}) {
    std::iota(words.begin(), words.end(), threads);
    std::vector<uint32_t> back(words.size());
    Team team(threads);
    // Small copies that share a buffer, an empty one and a long one, all at odd addresses.
    const std::array<int64_t, 6> cuts = {0, 1, 1, 1001, bytes - 7, bytes};
    for (size_t index = 1; index < cuts.size(); ++index) {
      const int64_t from = cuts[index - 1];
      channel.write({memory.get(), from}, reinterpret_cast<char*>(words.data()) + from,
                    cuts[index] - from, team);
    }
    channel.read(back.data(), {memory.get()}, 3, team);
    channel.read(reinterpret_cast<char*>(back.data()) + 3, {memory.get(), 3}, bytes - 3, team);
    channel.finish(team);
    EXPECT_TRUE(back == words) << threads << " threads";
  }
  EXPECT_EQ(pins, Channel::kStages);
}

TEST_F(GpuFeeding, EachRoundTakesItsOwnImages) {
  compile();
  for (const int64_t rounds : {3, 1, 5, 3}) {
    expect_doubling(rounds, static_cast<float>(rounds));
  }
}

TEST_F(GpuFeeding, ConcurrentRunsHaveQueuesOfTheirOwn) {
  compile();
  std::mutex mutex;
  std::set<const gpu::Queue*> queues;
  std::latch all_inside(gpu::kMostSlots);
  driver_.before_replay = [&](const gpu::Queue& queue) {
    std::unique_lock lock(mutex);
    if (!queues.insert(&queue).second) return;
    lock.unlock();
    all_inside.arrive_and_wait();
  };
  std::vector<std::future<void>> runs(gpu::kMostSlots + 3);
  for (float first = 0; std::future<void> & run : runs) {
    run = std::async(std::launch::async, [this, own = ++first] { expect_doubling(2, own); });
  }
  for (std::future<void>& run : runs) run.get();
  EXPECT_EQ(queues.size(), gpu::kMostSlots);
}

TEST_F(GpuFeeding, ARunThatWaitsForASlotCanStop) {
  BlockPool pinned([&](int64_t bytes) { return driver_.pin(bytes); });
  gpu::Slots slots(driver_, pinned);
  const RunOptions options{.timeout = std::chrono::milliseconds(3)};
  StopSignal stop(options);
  std::array<gpu::Slots::Lease, gpu::kMostSlots> taken;
  for (gpu::Slots::Lease& lease : taken) lease = slots.borrow(stop);
  EXPECT_THROW(slots.borrow(stop), CancelledError);
}

TEST_F(GpuFeeding, ARunThatFailsLeavesItsSlotFitForTheNext) {
  compile();
  int replays = 0;
  driver_.before_replay = [&](const gpu::Queue& /*queue*/) {
    if (++replays == 3) throw DeviceError("lost");
  };
  EXPECT_THROW(expect_doubling(4, 1), DeviceError);
  expect_doubling(4, 2);
}

TEST(GpuRounds, DivideOnlyLargeBatchesFromTheHost) {
  const auto rounds = [](int64_t batch, int64_t side, bool is_on_cuda = false) {
    const Tensor images(DType::f32, {batch, 3, side, side}, nullptr);
    return gpu::feeding_rounds(std::array{is_on_cuda ? images.on_cuda(0) : images});
  };
  EXPECT_EQ(rounds(128, 224), 4);
  EXPECT_EQ(rounds(100, 224), 2);
  EXPECT_EQ(rounds(1024, 224), 8);
  EXPECT_EQ(rounds(67, 224), 1);
  EXPECT_EQ(rounds(62, 224), 1);
  EXPECT_EQ(rounds(128, 32), 1);
  EXPECT_EQ(rounds(128, 224, /*is_on_cuda=*/true), 1);
}

}  // namespace
}  // namespace dwell::test
