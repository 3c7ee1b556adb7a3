#include "runtime/output_pool.h"

#include <utility>

#include "base/alignment.h"
#include "base/limits.h"
#include "graph/shape.h"
#include "platform/pages.h"

namespace dwell {
namespace {

/// A caller may drop thousands of outputs at once, and never run again.
constexpr int64_t kMostIdleOutputBytes = 128 << 20;

/// Counts against the memory limit, as any other tensor does.
class PooledOutput {
 public:
  explicit PooledOutput(BlockPool::Lease lease) : lease_(std::move(lease)) {}
  PooledOutput(const PooledOutput&) = delete;
  PooledOutput& operator=(const PooledOutput&) = delete;
  ~PooledOutput() { MemoryLimit::release(lease_.bytes()); }

  void* data() const { return lease_.data(); }

 private:
  BlockPool::Lease lease_;
};

}  // namespace

OutputPool::OutputPool() : blocks_(map_pages, kMostIdleOutputBytes) {}

Tensor OutputPool::make(DType dtype, Shape shape) {
  const int64_t bytes = element_count(shape) * static_cast<int64_t>(size_of(dtype));
  if (kUsesHeap || bytes < kHugePage) return {dtype, std::move(shape)};
  MemoryLimit::claim(bytes);
  const auto output = std::make_shared<PooledOutput>(blocks_.borrow(bytes));
  return {dtype, std::move(shape), {output, output->data()}};
}

}  // namespace dwell
