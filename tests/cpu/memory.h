// Memory that shows when a kernel strays: reads past the end fault, and stray writes are found.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "graph/descriptor.h"
#include "plan/access.h"
#include "support/random.h"

namespace dwell::test {

/// Bytes that end at a protected page. They start as 0xFF, which is NaN as a float.
class GuardedBytes {
 public:
  explicit GuardedBytes(int64_t size);

  std::byte* data() const { return bytes_.data(); }
  std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::shared_ptr<std::byte> pages_;
  std::span<std::byte> bytes_;
};

/// A descriptor that meets `need`. A view has an offset, and gaps wherever the need allows.
Descriptor random_descriptor(DType dtype, const Shape& shape, const Need& need, bool is_view,
                             Random& random);

/// A tensor in a buffer of its own, which ends with the last element.
class PlacedTensor {
 public:
  explicit PlacedTensor(Descriptor descriptor);

  const Descriptor& descriptor() const { return descriptor_; }
  std::byte* buffer() const { return memory_.data(); }

  void write(const Tensor& elements) const;
  Tensor read() const;
  /// Whether all the bytes between elements are as they began. The padding of a last block of
  /// channels belongs to the tensor.
  bool has_intact_gaps() const;

 private:
  Descriptor descriptor_;
  GuardedBytes memory_;
};

}  // namespace dwell::test
