#include "ops/math/search.h"

#include <cmath>
#include <numeric>

#include "graph/tensors.h"
#include "ops/copy.h"
#include "ops/math/cast.h"
#include "ops/rules.h"

namespace dwell {
namespace {

template <class T>
bool is_below(T a, T b) {
  return a < b || (std::isnan(b) && !std::isnan(a));
}

/// For each element of the output, where it lies in the flattened input.
template <class T>
Shape best_places(const Tensor& input, const AxisSplit& split, int64_t count, bool smallest) {
  const Tensor wide = cast(input, dtype_of<T>());
  Shape places(split.outer * count * split.inner);
  Shape order(split.size);
  for (int64_t outer = 0; outer < split.outer; ++outer) {
    for (int64_t inner = 0; inner < split.inner; ++inner) {
      const int64_t first = outer * split.size * split.inner + inner;
      const T* x = wide.elements<T>().data() + first;
      std::iota(order.begin(), order.end(), 0);
      std::ranges::partial_sort(order, order.begin() + count, [&](int64_t i, int64_t j) {
        const T a = x[i * split.inner];
        const T b = x[j * split.inner];
        if (is_below(a, b)) return smallest;
        return is_below(b, a) ? !smallest : i < j;
      });
      for (int64_t rank = 0; rank < count; ++rank) {
        places[(outer * count + rank) * split.inner + inner] = first + order[rank] * split.inner;
      }
    }
  }
  return places;
}

}  // namespace

std::string TopK::describe() const { return text(smallest ? "min" : "max", " axis=", axis); }

void TopK::infer(const Node& node) const {
  check_inputs(node, 2);
  const Shape k = integer_list(*node.input(1), "k").value_or(free_shape(1));
  require(k.size() == 1, "k must be one number");
  std::optional<Shape> shape = shape_of(*node.input(0));
  if (shape) {
    int64_t& size = (*shape)[normalize_axis(axis, shape->size())];
    require(is_free(size) || k[0] <= size, "k is ", k[0], ", but there are only ", size,
            " elements");
    size = k[0];
  }
  set_output(node, node.input(0)->dtype, shape);
  set_output(node, index_type, shape, 1);
  check_type(*node.outputs[1], {DType::i32, DType::i64}, "indices");
}

std::vector<Tensor> TopK::evaluate(const Node& node, std::span<const Tensor> inputs) const {
  const Tensor& x = inputs[0];
  const Shape& shape = node.output()->shape;
  if (element_count(shape) == 0) return {Tensor(x.dtype(), shape), Tensor(index_type, shape)};
  const int along = normalize_axis(axis, shape.size());
  const AxisSplit split(x.shape(), along);
  Shape places = visit_wide_type(
      x.dtype(), [&]<class T>(T) { return best_places<T>(x, split, shape[along], smallest); });
  const Tensor values = take(x.reshaped({element_count(x.shape())}), 0, places).reshaped(shape);
  for (int64_t& place : places) place = place / split.inner % split.size;
  return {values, cast(make_tensor(shape, places), index_type)};
}

std::string NonZero::describe() const { return {}; }

void NonZero::infer(const Node& node) const {
  check_inputs(node, 1);
  const Value& x = *node.input(0);
  set_output(node, DType::i64, Shape{x.has_shape ? x.rank() : new_free_size(), new_free_size()});
}

std::vector<Tensor> NonZero::evaluate(const Node& /*node*/, std::span<const Tensor> inputs) const {
  const Shape& shape = inputs[0].shape();
  const Tensor flags = cast(inputs[0], DType::boolean);
  Shape places;
  for (int64_t place = 0; const uint8_t flag : flags.elements<uint8_t>()) {
    if (flag != 0) places.push_back(place);
    ++place;
  }
  const Shape pitches = dense_pitches(shape);
  Shape coordinates;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (const int64_t place : places) coordinates.push_back(place / pitches[axis] % shape[axis]);
  }
  return {make_tensor({std::ssize(shape), std::ssize(places)}, coordinates)};
}

}  // namespace dwell
