#include "plan/block_pool.h"

#include <atomic>
#include <list>
#include <utility>

#include "base/never_destroyed.h"
#include "platform/fork.h"
#include "platform/pages.h"

namespace dwell {
namespace {

constexpr std::chrono::seconds kSweepInterval(1);
/// Runs that needed this much have probably left large tensors in the heap too.
constexpr int64_t kBytesWorthATrim = 16 << 20;

constinit std::atomic<IdleTime (*)()> replaced_clock = nullptr;
constinit std::atomic<IdleTime> next_sweep = IdleTime();

/// A smaller run would leave too much of the block idle, and a large run without it.
bool serves(int64_t block_bytes, int64_t bytes) {
  return block_bytes >= bytes && block_bytes - bytes <= bytes;
}

/// Smaller runs use a block while it is there, but do not keep it alive.
bool is_needed_by(int64_t block_bytes, int64_t bytes) {
  return block_bytes - bytes <= block_bytes / 8;
}

}  // namespace

IdleTime idle_clock() {
  const auto clock = replaced_clock.load(std::memory_order_relaxed);
  return clock != nullptr ? clock() : std::chrono::steady_clock::now();
}

void set_idle_clock(IdleTime (*clock)()) {
  replaced_clock = clock;
  next_sweep = IdleTime();
}

/// A pool's idle blocks. Freeing one may wait for a GPU, so that never happens under a lock.
class BlockPool::Shelf {
 public:
  explicit Shelf(int64_t most_bytes) : most_bytes_(most_bytes) {
    const std::scoped_lock lock(all_.mutex);
    place_ = all_.shelves.insert(all_.shelves.end(), this);
  }
  Shelf(const Shelf&) = delete;
  Shelf& operator=(const Shelf&) = delete;
  ~Shelf() {
    const std::scoped_lock lock(all_.mutex);
    all_.shelves.erase(place_);
  }

  /// The best block for `bytes`, or else one that a block of that size makes superfluous, or none.
  Blocks::node_type take_nearest(int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    const auto found = blocks_.lower_bound(bytes);
    if (found != blocks_.end() && serves(found->first, bytes)) return take(found);
    if (found == blocks_.begin()) return {};
    const auto smaller = std::prev(found);
    return serves(bytes, smaller->first) ? take(smaller) : Blocks::node_type();
  }

  Blocks take_all() {
    const std::scoped_lock lock(mutex_);
    bytes_ = 0;
    return std::exchange(blocks_, {});
  }

  /// Leaves the block to the caller if the shelf is full.
  void put(Blocks::node_type& block) {
    const std::scoped_lock lock(mutex_);
    if (block.key() > most_bytes_ - bytes_) return;
    bytes_ += block.key();
    const auto first_of_its_size = blocks_.lower_bound(block.key());
    blocks_.insert(first_of_its_size, std::move(block));
  }

  static Blocks take_expired(IdleTime now) {
    Blocks expired;
    const All& all = every_shelf();
    const std::scoped_lock all_lock(all.mutex);
    for (Shelf* shelf : all.shelves) {
      const std::scoped_lock lock(shelf->mutex_);
      for (auto next = shelf->blocks_.begin(); next != shelf->blocks_.end();) {
        const auto block = next++;
        if (now - block->second.last_needed > kIdleLifetime) expired.insert(shelf->take(block));
      }
    }
    return expired;
  }

 private:
  struct All {
    mutable ForkSafeMutex mutex;
    mutable std::list<Shelf*> shelves;
  };

  static const All& every_shelf() {
    return never_destroyed([] { return All(); });
  }

  Blocks::node_type take(Blocks::iterator block) {
    bytes_ -= block->first;
    return blocks_.extract(block);
  }

  /// First, so that its mutex is the older.
  const All& all_ = every_shelf();
  std::list<Shelf*>::iterator place_;
  ForkSafeMutex mutex_;
  Blocks blocks_;
  int64_t bytes_ = 0;
  int64_t most_bytes_;
};

BlockPool::Lease::~Lease() {
  if (block_.empty()) return;
  const IdleTime now = idle_clock();
  IdleTime& last_needed = block_.mapped().last_needed;
  if (is_needed_by(block_.key(), bytes_)) last_needed = now;
  // Under steady traffic, a sweep may never find the block idle.
  if (now - last_needed > kIdleLifetime) return;
  if (const std::shared_ptr<Shelf> shelf = shelf_.lock()) shelf->put(block_);
}

BlockPool::BlockPool(Allocate allocate, int64_t most_idle_bytes)
    : allocate_(std::move(allocate)), shelf_(std::make_shared<Shelf>(most_idle_bytes)) {}

BlockPool::Lease BlockPool::borrow(int64_t bytes) {
  Lease lease;
  lease.shelf_ = shelf_;
  lease.bytes_ = bytes;
  lease.block_ = shelf_->take_nearest(bytes);
  if (!lease.block_.empty() && lease.block_.key() >= bytes) return lease;

  lease.block_ = {};
  std::shared_ptr<void> memory;
  try {
    memory = allocate_(bytes);
  } catch (const std::exception&) {
    if (shelf_->take_all().empty()) throw;
    memory = allocate_(bytes);
  }
  Blocks one;
  lease.block_ = one.extract(one.emplace(bytes, Block{.memory = std::move(memory)}));
  return lease;
}

void BlockPool::free_expired() {
  const IdleTime now = idle_clock();
  IdleTime due = next_sweep.load(std::memory_order_relaxed);
  if (now < due || !next_sweep.compare_exchange_strong(due, now + kSweepInterval)) return;
  int64_t freed = 0;
  for (const auto& block : Shelf::take_expired(now)) freed += block.first;
  if (freed >= kBytesWorthATrim) trim_heap();
}

}  // namespace dwell
