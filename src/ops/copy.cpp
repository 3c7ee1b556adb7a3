#include "ops/copy.h"

#include <algorithm>
#include <cstring>

#include "graph/shape.h"

namespace dwell {
namespace {

struct AxisLoop {
  int64_t count;
  int64_t byte_pitch;
};

/// The fewest nested loops that visit the elements, which keeps the innermost one long.
std::vector<AxisLoop> loops_over(const Shape& shape, const Shape& pitches, int64_t element_size) {
  std::vector<AxisLoop> loops = {{1, 0}};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const AxisLoop loop = {shape[axis], pitches[axis] * element_size};
    if (loops.back().byte_pitch == loop.count * loop.byte_pitch) {
      loops.back() = {loops.back().count * loop.count, loop.byte_pitch};
    } else {
      loops.push_back(loop);
    }
  }
  return loops;
}

/// Returns the end of what it wrote.
template <size_t kElementSize>
std::byte* run_loops(std::span<const AxisLoop> loops, const std::byte* from, std::byte* to) {
  const auto [count, pitch] = loops.front();
  if (loops.size() == 1) {
    for (int64_t index = 0; index < count; ++index, to += kElementSize) {
      std::memcpy(to, from + index * pitch, kElementSize);
    }
    return to;
  }
  for (int64_t index = 0; index < count; ++index) {
    to = run_loops<kElementSize>(loops.subspan(1), from + index * pitch, to);
  }
  return to;
}

const std::byte* bytes_of(const Tensor& x) { return static_cast<const std::byte*>(x.data()); }
int64_t element_size_of(const Tensor& x) { return static_cast<int64_t>(size_of(x.dtype())); }

}  // namespace

AxisSplit::AxisSplit(std::span<const int64_t> shape, int axis)
    : outer(element_count(shape.first(axis))),
      size(shape[axis]),
      inner(element_count(shape.subspan(axis + 1))) {}

Tensor copy_strided(const Tensor& x, const Shape& shape, const Shape& pitches, int64_t offset) {
  Tensor result(x.dtype(), shape);
  if (result.size() == 0) return result;
  const int64_t element_size = element_size_of(x);
  const std::vector<AxisLoop> loops = loops_over(shape, pitches, element_size);
  const std::byte* from = bytes_of(x) + offset * element_size;
  auto* to = static_cast<std::byte*>(result.data());
  switch (element_size) {
    case 1: run_loops<1>(loops, from, to); break;
    case 2: run_loops<2>(loops, from, to); break;
    case 4: run_loops<4>(loops, from, to); break;
    default: run_loops<8>(loops, from, to); break;
  }
  return result;
}

Tensor duplicate(const Tensor& x) {
  Tensor result(x.dtype(), x.shape());
  std::copy_n(bytes_of(x), x.byte_size(), static_cast<std::byte*>(result.data()));
  return result;
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  const Shape own = dense_pitches(x.shape());
  Shape pitches(shape.size(), 0);
  for (size_t axis = 0; axis < own.size(); ++axis) {
    if (x.shape()[axis] != 1) pitches[shape.size() - own.size() + axis] = own[axis];
  }
  return copy_strided(x, shape, pitches);
}

Tensor transpose(const Tensor& x, const std::vector<int>& order) {
  const Shape own = dense_pitches(x.shape());
  Shape shape;
  Shape pitches;
  for (const int axis : order) {
    shape.push_back(x.shape()[axis]);
    pitches.push_back(own[axis]);
  }
  return copy_strided(x, shape, pitches);
}

Tensor concatenate(std::span<const Tensor> parts, int axis) {
  Shape shape = parts.front().shape();
  for (const Tensor& part : parts.subspan(1)) shape[axis] += part.shape()[axis];
  Tensor result(parts.front().dtype(), shape);
  if (result.size() == 0) return result;
  const AxisSplit split(shape, axis);
  auto* to = static_cast<std::byte*>(result.data());
  for (int64_t outer = 0; outer < split.outer; ++outer) {
    for (const Tensor& part : parts) {
      const int64_t run = part.shape()[axis] * split.inner * element_size_of(part);
      to = std::copy_n(bytes_of(part) + outer * run, run, to);
    }
  }
  return result;
}

Tensor take(const Tensor& x, int axis, std::span<const int64_t> indices, const Tensor& fill) {
  Shape shape = x.shape();
  shape[axis] = std::ssize(indices);
  Tensor result(x.dtype(), shape);
  if (result.size() == 0) return result;
  const AxisSplit split(x.shape(), axis);
  const Tensor filler = fill.size() == 0 ? fill : copy_strided(fill, {split.inner}, {0});
  const int64_t run = split.inner * element_size_of(x);
  auto* to = static_cast<std::byte*>(result.data());
  for (int64_t outer = 0; outer < split.outer; ++outer) {
    for (const int64_t index : indices) {
      const std::byte* from =
          index < 0 ? bytes_of(filler) : bytes_of(x) + (outer * split.size + index) * run;
      // A size that the compiler knows saves a call for each element of a matrix.
      if (run == 1) {
        *to = *from;
      } else if (run == sizeof(float)) {
        std::memcpy(to, from, sizeof(float));
      } else {
        std::memcpy(to, from, run);
      }
      to += run;
    }
  }
  return result;
}

}  // namespace dwell
