// Weights and activations are swept from end to end on every run. On small pages that costs a TLB
// miss every 4 KB, and the hardware's prefetcher stops at each of them.
#pragma once

#include <cstdint>
#include <memory>

#include "dwell/tensor.h"

namespace dwell::cpu {

/// Uninitialised bytes that start on a page and count against the memory limit. They are rounded
/// up to huge pages, unless those would be mostly empty.
std::shared_ptr<void> allocate_pages(int64_t bytes);

/// Hands out bytes in order from large blocks. Weights that are packed in the order of use then
/// form one stream, which a layer can prefetch for the next.
class Slab {
 public:
  /// The heap suits weights that go soon, as a large block lives as long as any part of it.
  enum class Source : uint8_t { pages, heap };

  explicit Slab(Source source = Source::pages) : source_(source) {}

  /// Uninitialised bytes, aligned to a cache line.
  Tensor allocate(Shape shape);

 private:
  Source source_;
  Tensor block_;
  int64_t used_ = 0;
};

}  // namespace dwell::cpu
