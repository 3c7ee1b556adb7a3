#include "gpu/results.h"

#include <algorithm>
#include <list>
#include <utility>
#include <vector>

namespace dwell::gpu {
namespace {

constexpr size_t kMostDropped = 1024;
constexpr int64_t kMostDroppedBytes = 128 << 20;
constexpr int64_t kBlocksInSlab = 32;
constexpr int64_t kLargestSlab = 16 << 20;

}  // namespace

struct Results::Dropped {
  std::mutex mutex;
  std::list<BlockPool::Lease> leases;
  int64_t bytes = 0;
};

class Results::Held {
 public:
  Held(BlockPool::Lease lease, const std::shared_ptr<Dropped>& dropped) : dropped_(dropped) {
    lease_.push_back(std::move(lease));
  }
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;
  ~Held() {
    const std::shared_ptr<Dropped> dropped = dropped_.lock();
    if (!dropped || is_forked()) return;
    const std::scoped_lock lock(dropped->mutex);
    dropped->bytes += lease_.front().bytes();
    dropped->leases.splice(dropped->leases.end(), lease_);
  }

  void* data() const { return lease_.front().data(); }

 private:
  std::weak_ptr<Dropped> dropped_;
  /// A list, so that the destructor needs no allocation.
  std::list<BlockPool::Lease> lease_;
};

Results::Results(Driver& driver)
    : driver_(driver),
      blocks_([this](int64_t bytes) { return carve(bytes); }),
      dropped_(std::make_shared<Dropped>()) {}

// Each free waits for the device, so a thousand small blocks must not need one each.
Memory Results::carve(int64_t bytes) {
  bytes = padded_size(bytes);
  if (2 * bytes > kLargestSlab) return driver_.allocate(bytes);
  const std::scoped_lock lock(slab_mutex_);
  Memory slab = slab_.lock();
  if (!slab || slab_left_ < bytes) {
    const int64_t size = bytes * std::min(kBlocksInSlab, kLargestSlab / bytes);
    slab_ = slab = driver_.allocate(size);
    slab_left_ = size;
  }
  slab_left_ -= bytes;
  return {slab, static_cast<std::byte*>(slab.get()) + slab_left_};
}

Tensor Results::make(const Tensor& like) {
  const auto held =
      std::make_shared<Held>(blocks_.borrow(static_cast<int64_t>(like.byte_size())), dropped_);
  return Tensor(like.dtype(), like.shape(), {held, held->data()}).on_cuda(driver_.cuda_index());
}

void Results::predict(std::span<const Tensor> likes, std::span<Address> addresses) {
  std::vector<BlockPool::Lease> leases;
  leases.reserve(likes.size());
  for (size_t index = 0; index < likes.size(); ++index) {
    const auto bytes = static_cast<int64_t>(likes[index].byte_size());
    if (bytes > kLargestSlab) continue;
    addresses[index] = {leases.emplace_back(blocks_.borrow(bytes)).data()};
  }
  // The pool hands out first what came back last.
  while (!leases.empty()) leases.pop_back();
}

void Results::reuse_dropped() {
  std::list<BlockPool::Lease> leases;
  int64_t bytes = 0;
  {
    const std::scoped_lock lock(dropped_->mutex);
    if (dropped_->leases.size() < kMostDropped && dropped_->bytes < kMostDroppedBytes) return;
    leases.swap(dropped_->leases);
    std::swap(bytes, dropped_->bytes);
  }
  try {
    driver_.finish_all_streams();
  } catch (const std::exception&) {
    const std::scoped_lock lock(dropped_->mutex);
    dropped_->bytes += bytes;
    dropped_->leases.splice(dropped_->leases.end(), leases);
    throw;
  }
}

}  // namespace dwell::gpu
