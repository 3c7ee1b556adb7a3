#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <set>

#include "graph/tensors.h"
#include "plan/block_pool.h"
#include "platform/pages.h"
#include "runtime/allocator.h"
#include "runtime/onnx_file.h"
#include "support/random.h"

namespace dwell::test {
namespace {

using std::chrono::seconds;

/// Time stands still between the calls of `wait`.
class IdleMemory : public ::testing::Test {
 protected:
  IdleMemory() {
    set_idle_clock([] { return now_; });
  }
  ~IdleMemory() override { set_idle_clock(nullptr); }

  static void wait(seconds time) { now_ += time; }

  /// Calls `run` once a second, for longer than idle memory lasts.
  template <class Run>
  static void keep_up(Run run) {
    for (seconds passed(0); passed <= kIdleLifetime; ++passed) {
      wait(seconds(1));
      run();
    }
  }

 private:
  static inline IdleTime now_;
};

class Blocks : public IdleMemory {
 protected:
  using Sizes = std::multiset<int64_t>;

  BlockPool make_pool(int64_t most_idle_bytes = 1'000'000) {
    const auto allocate = [this](int64_t bytes) -> std::shared_ptr<void> {
      if (alive_.size() == room_) throw std::bad_alloc();
      ++allocations_;
      const auto entry = alive_.insert(bytes);
      return {const_cast<int64_t*>(&*entry), [this, entry](void*) { alive_.erase(entry); }};
    };
    return BlockPool(allocate, most_idle_bytes);
  }

  static int64_t size_of_block(const BlockPool::Lease& lease) {
    return *static_cast<const int64_t*>(lease.data());
  }

  void run(int64_t bytes) {
    pool_.borrow(bytes);
    BlockPool::free_expired();
  }

  Sizes alive_;
  size_t room_ = 100;
  int allocations_ = 0;
  BlockPool pool_ = make_pool();
};

TEST_F(Blocks, GoToTheBestFitButNeverToAFarSmallerRun) {
  { const std::array held = {pool_.borrow(1000), pool_.borrow(700), pool_.borrow(800)}; }
  EXPECT_EQ(size_of_block(pool_.borrow(750)), 800);
  EXPECT_EQ(size_of_block(pool_.borrow(350)), 700);
  EXPECT_EQ(size_of_block(pool_.borrow(349)), 349);
  EXPECT_EQ(allocations_, 4);
}

TEST_F(Blocks, ThatOnlySmallerRunsHaveUsedAreFreed) {
  for (const int64_t smaller : {10, 600}) {
    run(1000);
    keep_up([&] { run(smaller); });
    run(smaller);
    EXPECT_EQ(alive_, Sizes{smaller});
  }
}

TEST_F(Blocks, OfABurstAreFreedWhenOneAtATimeWillDo) {
  { const std::array held = {pool_.borrow(500), pool_.borrow(500), pool_.borrow(500)}; }
  keep_up([&] { run(500); });
  EXPECT_EQ(alive_, Sizes{500});
  EXPECT_EQ(allocations_, 3);
}

TEST_F(Blocks, StayWhileEveryRunNeedsThemHoweverRare) {
  for (const int64_t bytes : {1000, 1000, 900, 1000}) {
    run(bytes);
    wait(seconds(3600));
  }
  EXPECT_EQ(allocations_, 1);
}

TEST_F(Blocks, DoNotPileUpAsRunsGrow) {
  for (int64_t bytes = 100; bytes <= 1000; ++bytes) run(bytes);
  EXPECT_EQ(alive_, Sizes{1000});
}

TEST_F(Blocks, AreFreedByTheTrafficOfAnotherPool) {
  BlockPool other = make_pool();
  other.borrow(1000);
  keep_up([&] { run(10); });
  EXPECT_EQ(alive_, Sizes{10});
}

TEST_F(Blocks, ThatAreIdleMakeRoomForANewOne) {
  room_ = 1;
  run(1000);
  const auto held = pool_.borrow(10);
  EXPECT_EQ(alive_, Sizes{10});
  EXPECT_THROW(pool_.borrow(10), std::bad_alloc);
}

TEST_F(Blocks, AreKeptUpToABoundAndNotBeyondTheirPool) {
  std::optional<BlockPool> pool = make_pool(250);
  std::optional<BlockPool::Lease> last = pool->borrow(7);
  { const std::array held = {pool->borrow(100), pool->borrow(100), pool->borrow(100)}; }
  EXPECT_EQ(alive_, (Sizes{7, 100, 100}));
  pool.reset();
  EXPECT_EQ(alive_, Sizes{7});
  last.reset();
  EXPECT_EQ(alive_, Sizes());
}

bool is_mapped(const void* page) {
  unsigned char is_resident = 0;
  return mincore(const_cast<void*>(page), 1, &is_resident) == 0;
}

TEST_F(IdleMemory, OfALargeOutputIsReusedAndThenUnmapped) {
  if (kUsesHeap) GTEST_SKIP() << "under AddressSanitizer, outputs come from the heap";
  const Model model =
      OnnxFile().input("x", {"size"}).node("Relu", {"x"}, "y").output("y").load({.threads = 1});
  const Tensor small = Random(1).floats({10});
  const Tensor large = Random(1).floats({1 << 20});
  const Tensor kept = model({&large, 1})[0];
  const void* const dropped = model({&large, 1})[0].data();
  EXPECT_NE(dropped, kept.data());
  model({&small, 1});
  EXPECT_TRUE(is_mapped(dropped));
  EXPECT_EQ(model({&large, 1})[0].data(), dropped);
  keep_up([&] { model({&small, 1}); });
  EXPECT_FALSE(is_mapped(dropped));
  EXPECT_EQ(kept.elements<float>().back(), std::max(large.elements<float>().back(), 0.0F));
}

TEST_F(IdleMemory, OfALargeArenaIsFreedButNotItsPlan) {
  const Model model = OnnxFile()
                          .input("x", {1, "size"})
                          .node("Softmax", {"x"}, "once")
                          .node("Softmax", {"once"}, "y")
                          .output("y")
                          .load({.threads = 1});
  const Tensor small = Random(1).floats({1, 10});
  const Tensor large = Random(1).floats({1, 100'000});
  ASSERT_GE(model.explain({{"x", large.shape()}}).arena_bytes, 400'000);
  model({&small, 1});
  const int64_t without_arena = allocations_alive();
  model({&large, 1});
  model({&small, 1});
  EXPECT_GT(allocations_alive(), without_arena);
  keep_up([&] { model({&small, 1}); });
  EXPECT_EQ(allocations_alive(), without_arena);
}

TEST_F(IdleMemory, OfAPlanWithLargeConstantsIsFreed) {
  const Model model = OnnxFile()
                          .input("x", {"size"})
                          .constant("first", make_scalar<float>(0))
                          .constant("step", make_scalar<float>(1))
                          .node("Size", {"x"}, "count")
                          .node("CastLike", {"count", "step"}, "end")
                          .node("Range", {"first", "end", "step"}, "places")
                          .node("Add", {"x", "places"}, "y")
                          .output("y")
                          .load({.threads = 1});
  const Tensor small = Random(1).floats({10});
  model({&small, 1});
  const int64_t without_plan = allocations_alive();
  model.explain({{"x", {1 << 20}}});
  model({&small, 1});
  EXPECT_GT(allocations_alive(), without_plan);
  keep_up([&] { model({&small, 1}); });
  EXPECT_EQ(allocations_alive(), without_plan);
}

}  // namespace
}  // namespace dwell::test
