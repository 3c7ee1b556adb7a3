#include "graph/shape.h"

#include <algorithm>
#include <atomic>

#include "base/errors.h"
#include "base/limits.h"

namespace dwell {
namespace {

[[noreturn]] void refuse_shape(std::span<const int64_t> shape) {
  fail("no tensor can have the shape ", to_string(shape));
}

}  // namespace

int64_t new_free_size() {
  static std::atomic<int64_t> next = kFirstSymbol;
  return next++;
}

bool is_static(std::span<const int64_t> shape) { return std::ranges::none_of(shape, is_free); }

int64_t spanned_elements(std::span<const int64_t> shape) {
  require<UnsupportedError>(shape.size() <= kMostAxes, "a tensor has ", shape.size(),
                            " axes, but the limit is ", kMostAxes);
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size == 0 || is_free(size)) continue;
    if (size < 0 || __builtin_mul_overflow(count, size, &count) || count > kLargestSize) {
      refuse_shape(shape);
    }
  }
  return count;
}

int64_t element_count(std::span<const int64_t> shape) {
  if (!is_static(shape)) refuse_shape(shape);
  const int64_t count = spanned_elements(shape);
  return std::ranges::count(shape, 0) > 0 ? 0 : count;
}

Shape dense_pitches(std::span<const int64_t> shape) {
  Shape pitches(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) pitches[axis - 1] = pitches[axis] * shape[axis];
  return pitches;
}

std::string to_string(std::span<const int64_t> shape) {
  std::string result = "[";
  for (const int64_t size : shape) {
    if (result.size() > 1) result += ", ";
    result += is_free(size) ? "?" : std::to_string(size);
  }
  return result + "]";
}

int normalize_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  require(axis >= -count && axis < count, "axis ", axis, " is out of range for rank ", rank);
  return static_cast<int>(axis < 0 ? axis + count : axis);
}

int64_t normalize_index(int64_t index, int64_t size) {
  require(index >= -size && index < size, "index ", index, " is out of range for size ", size);
  return index < 0 ? index + size : index;
}

Shape broadcast(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast(b, a);
  Shape result = a;
  for (size_t axis = 0; axis < b.size(); ++axis) {
    int64_t& size = result[a.size() - b.size() + axis];
    const int64_t other = b[axis];
    if (other == size || other == 1) continue;
    if (is_free(size) && is_free(other)) {
      size = new_free_size();
    } else if (size == 1 || is_free(size)) {
      size = other;
    } else if (!is_free(other)) {
      fail("shapes ", to_string(a), " and ", to_string(b), " do not broadcast");
    }
  }
  return result;
}

void check_tensor(DType dtype, std::span<const int64_t> shape) {
  const int64_t elements = spanned_elements(shape);
  try {
    MemoryLimit::check(elements * static_cast<int64_t>(size_of(dtype)));
  } catch (const Error&) {
    rethrow_in(text(name_of(dtype), " ", to_string(shape)));
  }
}

}  // namespace dwell
