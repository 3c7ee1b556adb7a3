#include "ops/math/reduce.h"

#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "graph/tensors.h"
#include "ops/copy.h"
#include "ops/math/cast.h"
#include "ops/rounding.h"
#include "ops/rules.h"

namespace dwell {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::vector<bool> reduced_axes(const Shape& axes, size_t rank) {
  std::vector<bool> reduced(rank, axes.empty());
  for (const int64_t axis : axes) reduced[normalize_axis(axis, rank)] = true;
  return reduced;
}

std::optional<Shape> reduced_shape(const Value& x, const Shape& axes, bool keep_dims) {
  if (axes.empty() && !keep_dims) return Shape{};
  if (!x.has_shape) return std::nullopt;
  const std::vector<bool> reduced = reduced_axes(axes, x.shape.size());
  Shape shape;
  for (size_t axis = 0; axis < reduced.size(); ++axis) {
    if (!reduced[axis] || keep_dims) shape.push_back(reduced[axis] ? 1 : x.shape[axis]);
  }
  return shape;
}

/// The order of axes that has the reduced ones at the end.
std::vector<int> moved_last(const std::vector<bool>& reduced) {
  std::vector<int> order;
  for (const bool last : {false, true}) {
    for (int axis = 0; axis < std::ssize(reduced); ++axis) {
      if (reduced[axis] == last) order.push_back(axis);
    }
  }
  return order;
}

/// One `Result` per output element, from the row of the elements of `x` that reduce to it.
template <class T, class Result, class Reducer>
Tensor reduce_rows(const Tensor& x, const Shape& axes, const Shape& shape, Reducer reducer) {
  const std::vector<bool> reduced = reduced_axes(axes, x.shape().size());
  const Tensor rows = cast(transpose(x, moved_last(reduced)), dtype_of<T>());
  Tensor y(dtype_of<Result>(), shape);
  const size_t length = y.size() == 0 ? 0 : x.size() / y.size();
  for (size_t index = 0; index < y.size(); ++index) {
    y.elements<Result>()[index] = reducer(rows.elements<T>().subspan(index * length, length));
  }
  return y;
}

double reduce_floats(Reduce::Kind kind, std::span<const double> row) {
  const auto fold = [&](double initial, auto step) {
    return std::accumulate(row.begin(), row.end(), initial, step);
  };
  switch (kind) {
    case Reduce::Kind::mean: return fold(0, std::plus()) / static_cast<double>(row.size());
    case Reduce::Kind::sum: return fold(0, std::plus());
    case Reduce::Kind::max:
      return fold(-kInfinity,
                  [](double a, double b) { return std::isnan(b) ? b : std::max(a, b); });
    case Reduce::Kind::min:
      return fold(kInfinity, [](double a, double b) { return std::isnan(b) ? b : std::min(a, b); });
    case Reduce::Kind::product: break;
  }
  return fold(1, std::multiplies());
}

/// The lowest and the highest number of a type of integers.
std::vector<int64_t> range_of(DType dtype) {
  if (dtype == DType::boolean) return {0, 1};
  return to_vector<int64_t>(cast(make_tensor(std::vector{-kInfinity, kInfinity}), dtype));
}

int64_t reduce_integers(Reduce::Kind kind, DType dtype, std::span<const int64_t> row) {
  // Unsigned arithmetic wraps, where signed overflow is undefined.
  const auto fold = [&](uint64_t initial, auto step) {
    return static_cast<int64_t>(std::accumulate(row.begin(), row.end(), initial, step));
  };
  if (kind == Reduce::Kind::sum) return fold(0, std::plus<uint64_t>());
  if (kind == Reduce::Kind::product) return fold(1, std::multiplies<uint64_t>());
  if (kind == Reduce::Kind::max) return row.empty() ? range_of(dtype)[0] : std::ranges::max(row);
  if (kind == Reduce::Kind::min) return row.empty() ? range_of(dtype)[1] : std::ranges::min(row);
  require(!row.empty(), "an empty set of integers has no mean");
  return fold(0, std::plus<uint64_t>()) / std::ssize(row);
}

uint8_t quantized_mean(std::span<const uint8_t> row, ScaleAndZero in, ScaleAndZero out) {
  int64_t sum = 0;
  for (const uint8_t element : row) sum += element - in.zero_point;
  const float scale = in.scale / (out.scale * static_cast<float>(row.size()));
  return requantize(sum, scale, out.zero_point);
}

template <class T>
Tensor extreme_indices(const ArgExtreme& op, const Tensor& x, const Shape& shape) {
  return reduce_rows<T, int64_t>(x, {op.axis}, shape, [&](std::span<const T> row) {
    int64_t best = 0;
    for (int64_t index = 1; index < std::ssize(row); ++index) {
      const bool beats = op.smallest ? row[index] < row[best] : row[index] > row[best];
      if (beats || (op.last_of_equals && row[index] == row[best])) best = index;
    }
    return best;
  });
}

}  // namespace

std::string Reduce::describe() const {
  constexpr std::array kNames = {"mean", "sum", "max", "min", "product"};
  return text(kNames.at(static_cast<size_t>(kind)), " axes=", to_string(axes),
              keep_dims ? " keep_dims" : "");
}

void Reduce::infer(const Node& node) const {
  check_inputs(node, 1);
  const Value& x = *node.input(0);
  if (is_8bit(x.dtype) && x.quantization) {
    require<UnsupportedError>(kind != Kind::sum && kind != Kind::product,
                              "a quantized sum or product is not supported");
    if (kind == Kind::mean) check_type(x, {DType::u8}, "a quantized mean");
  }
  set_output(node, x.dtype, reduced_shape(x, axes, keep_dims));
}

std::vector<Tensor> Reduce::evaluate(const Node& node, std::span<const Tensor> inputs) const {
  const Tensor& x = inputs[0];
  const Shape& shape = node.output()->shape;
  if (kind == Kind::mean && x.dtype() == DType::u8 && node.input(0)->quantization) {
    const ScaleAndZero in = per_tensor(*node.input(0));
    const ScaleAndZero out = per_tensor(*node.output());
    return {reduce_rows<uint8_t, uint8_t>(x, axes, shape,
                                          [&](auto row) { return quantized_mean(row, in, out); })};
  }
  const auto floats = [&](auto row) { return reduce_floats(kind, row); };
  const auto integers = [&](auto row) { return reduce_integers(kind, x.dtype(), row); };
  const Tensor wide = is_float(x.dtype()) ? reduce_rows<double, double>(x, axes, shape, floats)
                                          : reduce_rows<int64_t, int64_t>(x, axes, shape, integers);
  return {cast(wide, x.dtype())};
}

std::string ArgExtreme::describe() const {
  return text(smallest ? "min" : "max", " axis=", axis, last_of_equals ? " last_of_equals" : "",
              keep_dims ? " keep_dims" : "");
}

void ArgExtreme::infer(const Node& node) const {
  check_inputs(node, 1);
  const Value& x = *node.input(0);
  require(!x.has_shape || x.shape[normalize_axis(axis, x.shape.size())] != 0,
          "an empty axis has no largest or smallest element");
  set_output(node, index_type, reduced_shape(x, {axis}, keep_dims));
  check_type(*node.output(), {DType::i32, DType::i64}, "indices");
}

std::vector<Tensor> ArgExtreme::evaluate(const Node& node, std::span<const Tensor> inputs) const {
  const Tensor& x = inputs[0];
  const Shape& shape = node.output()->shape;
  return {cast(is_float(x.dtype()) ? extreme_indices<double>(*this, x, shape)
                                   : extreme_indices<int64_t>(*this, x, shape),
               index_type)};
}

}  // namespace dwell
