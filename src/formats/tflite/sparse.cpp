// A sparse tensor is a tree with one level per axis, and one more for each axis that is cut into
// blocks. A level lists either all its indices or, in compressed rows, some of them.
#include "formats/tflite/sparse.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include "graph/shape.h"
#include "graph/tensors.h"

namespace dwell::tflite {
namespace {

constexpr size_t kMaxLevels = 16;

struct Level {
  int64_t size = 0;
  /// The distance in the dense tensor from one index to the next.
  int64_t pitch = 0;
  bool compressed = false;
  Shape segments;
  Shape indices;
};

Shape index_vector(schema::IndexVector type, const void* table) {
  require(table != nullptr, "a compressed dimension has no indices");
  switch (type) {
    case schema::IndexVector::Int32Vector:
      return integers(static_cast<const schema::Int32Vector*>(table)->values());
    case schema::IndexVector::Uint16Vector:
      return integers(static_cast<const schema::Uint16Vector*>(table)->values());
    case schema::IndexVector::Uint8Vector:
      return integers(static_cast<const schema::Uint8Vector*>(table)->values());
    default: fail("a compressed dimension has indices of an unknown type");
  }
}

std::vector<Level> levels_of(const schema::Sparsity& sparsity, const Shape& shape) {
  const Shape order = integers(sparsity.traversal_order());
  const Shape blocked_axes = integers(sparsity.block_map());
  Shape axes(shape.size() + blocked_axes.size());
  std::iota(axes.begin(), axes.end(), 0);
  require(axes.size() <= kMaxLevels && std::ranges::is_permutation(order, axes),
          "its sparse traversal order ", to_string(order), " does not fit its shape");
  const auto dimension = [&](size_t level) -> const schema::Dimension& {
    return entry_at(sparsity.dimensions(), static_cast<int64_t>(level), "sparse dimension");
  };

  Shape sizes = shape;
  Shape pitches = dense_pitches(shape);
  for (const int64_t blocked : blocked_axes) {
    const int axis = normalize_axis(blocked, shape.size());
    const auto level = std::ranges::find(order, std::ssize(sizes)) - order.begin();
    const int64_t block = dimension(level).dense_size();
    require(block > 0 && sizes[axis] % block == 0, "sparse blocks of ", block, " do not divide ",
            sizes[axis]);
    sizes.push_back(block);
    pitches.push_back(pitches[axis]);
    sizes[axis] /= block;
    pitches[axis] *= block;
  }

  std::vector<Level> levels;
  for (const int64_t axis : order) {
    const schema::Dimension& entry = dimension(levels.size());
    Level& level = levels.emplace_back(Level{.size = sizes[axis], .pitch = pitches[axis]});
    if (entry.format() == schema::DimensionFormat::DENSE) continue;
    level.compressed = true;
    level.segments = index_vector(entry.segments_type(), entry.segments());
    level.indices = index_vector(entry.indices_type(), entry.indices());
  }
  return levels;
}

/// Where the children of the nodes at `parents` lie in the dense tensor. A valid tree has no more
/// than `limit` nodes on a dense level.
Shape descend(const Level& level, const Shape& parents, int64_t limit) {
  Shape children;
  if (!level.compressed) {
    require(std::ssize(parents) <= limit / level.size, "its sparse indices outnumber its elements");
    for (const int64_t parent : parents) {
      for (int64_t index = 0; index < level.size; ++index) {
        children.push_back(parent + index * level.pitch);
      }
    }
    return children;
  }
  require(level.segments.size() == parents.size() + 1 && level.segments.front() == 0 &&
              level.segments.back() <= std::ssize(level.indices) &&
              std::ranges::is_sorted(level.segments),
          "its sparse segments do not fit its indices");
  for (size_t parent = 0; parent < parents.size(); ++parent) {
    for (int64_t at = level.segments[parent]; at < level.segments[parent + 1]; ++at) {
      const int64_t index = level.indices[at];
      require(index >= 0 && index < level.size, "the sparse index ", index, " is out of range");
      children.push_back(parents[parent] + index * level.pitch);
    }
  }
  return children;
}

}  // namespace

Tensor densify(const schema::Sparsity& sparsity, Bytes stored, DType dtype, const Shape& shape) {
  // The file's size does not bound the result's, and each element's place is worked out first.
  check_tensor(DType::i64, shape);
  const int64_t count = element_count(shape);
  require<UnsupportedError>(count > 0, "an empty tensor cannot be sparse");
  Shape places = {0};
  for (const Level& level : levels_of(sparsity, shape)) places = descend(level, places, count);

  const size_t width = size_of(dtype);
  require(stored.size() == places.size() * width, "its sparse indices name ", places.size(),
          " elements, but its buffer has ", stored.size(), " bytes");
  Tensor dense = make_zeros(dtype, shape);
  auto* bytes = static_cast<uint8_t*>(dense.data());
  for (size_t index = 0; index < places.size(); ++index) {
    std::memcpy(bytes + places[index] * width, &stored[index * width], width);
  }
  return dense;
}

}  // namespace dwell::tflite
