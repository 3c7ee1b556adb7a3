#include "cpu/memory.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "graph/shape.h"
#include "plan/elements.h"
#include "support/system.h"

namespace dwell::test {
namespace {

constexpr std::byte kUntouched{0xFF};

/// The axes of a tensor that lies in `layout`, innermost first.
std::vector<int> axis_order(size_t rank, Layout layout) {
  if (layout == Layout::channels_last) return {1, 3, 2, 0};
  std::vector<int> order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  return order;
}

Descriptor planar(const Descriptor& tensor) {
  return Descriptor::dense(tensor.dtype, tensor.shape, Layout::planar);
}

}  // namespace

GuardedBytes::GuardedBytes(int64_t size) : pages_(map_guarded(size)), bytes_(pages_.get(), size) {
  std::ranges::fill(bytes_, kUntouched);
}

Descriptor random_descriptor(DType dtype, const Shape& shape, const Need& need, bool is_view,
                             Random& random) {
  const bool is_free = is_view && (need.access == Access::any || need.access == Access::strided);
  Layout layout = need.layout_for(shape);
  if (is_free && shape.size() == 4) {
    layout = need.access == Access::any ? random.pick({Layout::planar, Layout::channels_last,
                                                       Layout::blocked8, Layout::blocked16})
                                        : random.pick({Layout::planar, Layout::channels_last});
  }
  Descriptor result = Descriptor::dense(dtype, shape, layout);
  if (!is_view) return need.tidy(result);
  result.offset = random.integer(1, 20);
  if (need.access == Access::dense || need.access == Access::planar) return need.tidy(result);

  std::vector<int> order = axis_order(shape.size(), layout);
  if (is_free && order.size() > 1 && random.chance(0.3)) {
    std::swap(order[0], order[random.integer(1, std::ssize(order) - 1)]);
  }
  int64_t pitch = result.block * (is_free && random.chance(0.2) ? 2 : 1);
  for (const int axis : order) {
    result.pitches[axis] = pitch;
    pitch *= ceil_div(shape[axis], axis == 1 ? result.block : 1);
    if (random.chance()) pitch += result.block * random.integer(1, 5);
  }
  return need.tidy(result);
}

PlacedTensor::PlacedTensor(Descriptor descriptor)
    : descriptor_(std::move(descriptor)),
      memory_((descriptor_.offset + descriptor_.extent()) *
              static_cast<int64_t>(size_of(descriptor_.dtype))) {}

void PlacedTensor::write(const Tensor& elements) const {
  copy_elements(planar(descriptor_), elements.data(), descriptor_, buffer());
}

Tensor PlacedTensor::read() const {
  Tensor elements(descriptor_.dtype, descriptor_.shape);
  copy_elements(descriptor_, buffer(), planar(descriptor_), elements.data());
  return elements;
}

bool PlacedTensor::has_intact_gaps() const {
  Descriptor owned = descriptor_;
  if (owned.block > 1) owned.shape[1] = round_up(owned.shape[1], owned.block);
  std::vector<std::byte> expected(memory_.bytes().size(), kUntouched);
  copy_elements(owned, buffer(), owned, expected.data());
  return std::ranges::equal(expected, memory_.bytes());
}

}  // namespace dwell::test
