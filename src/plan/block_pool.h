// Memory that runs borrow. A fresh block costs a page fault for each page, so blocks are kept, and
// one that no run has needed for some seconds is freed. No thread watches the time: runs do.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>

namespace dwell {

using IdleTime = std::chrono::steady_clock::time_point;

/// How long memory outlasts the last run that needed it.
inline constexpr std::chrono::seconds kIdleLifetime(4);

IdleTime idle_clock();
/// For tests. Null restores the system's clock.
void set_idle_clock(IdleTime (*clock)());

/// Any thread may borrow. Making or destroying a pool does so to a `ForkSafeMutex`.
class BlockPool {
  struct Block {
    std::shared_ptr<void> memory;
    IdleTime last_needed;
  };
  /// By size, and the latest first. As a node, a block changes hands without an allocation.
  using Blocks = std::multimap<int64_t, Block>;
  class Shelf;

 public:
  using Allocate = std::function<std::shared_ptr<void>(int64_t bytes)>;

  /// It may outlive the pool.
  class Lease {
   public:
    Lease() = default;
    Lease(Lease&&) = default;
    Lease& operator=(Lease&&) = delete;
    ~Lease();

    void* data() const { return block_.empty() ? nullptr : block_.mapped().memory.get(); }
    int64_t bytes() const { return bytes_; }

   private:
    friend BlockPool;

    std::weak_ptr<Shelf> shelf_;
    Blocks::node_type block_;
    int64_t bytes_ = 0;
  };

  explicit BlockPool(Allocate allocate,
                     int64_t most_idle_bytes = std::numeric_limits<int64_t>::max());

  /// The smallest idle block of `bytes` to twice that, or else a new one.
  Lease borrow(int64_t bytes);

  /// Frees the expired blocks of every pool, at most once a second. Each run ends with this, so
  /// one model's traffic also frees what another has left.
  static void free_expired();

 private:
  Allocate allocate_;
  std::shared_ptr<Shelf> shelf_;
};

}  // namespace dwell
