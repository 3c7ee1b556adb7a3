#include "ops/nn/pool.h"

#include <cmath>
#include <limits>
#include <numeric>

#include "graph/tensors.h"
#include "ops/rounding.h"
#include "ops/rules.h"

namespace dwell {
namespace {

/// Each output is `finish(total, count)`, where `total` folds the window from `initial`.
template <class T, class Total, class Fold, class Finish>
Tensor slide(const Pool& pool, const Node& node, const Tensor& x, Total initial, Fold fold,
             Finish finish) {
  const Shape& in = x.shape();
  const Shape& out = node.output()->shape;
  Tensor y(x.dtype(), out);
  if (y.size() == 0) return y;
  const WindowAxes axes = pool.resolve(node);
  const auto rows = pool_spans(axes[0], in[2], out[2], pool.count_padding);
  const auto columns = pool_spans(axes[1], in[3], out[3], pool.count_padding);
  T* next = y.elements<T>().data();
  for (int64_t plane = 0; plane < in[0] * in[1]; ++plane) {
    const T* pixels = x.elements<T>().data() + plane * in[2] * in[3];
    for (const PoolSpan& row : rows) {
      for (const PoolSpan& column : columns) {
        Total total = initial;
        for (int64_t i = 0; i < row.taps; ++i) {
          const T* line = pixels + (row.first + i * axes[0].dilation) * in[3];
          for (int64_t j = 0; j < column.taps; ++j) {
            total = fold(total, line[column.first + j * axes[1].dilation]);
          }
        }
        // A window that lies wholly in the padding averages to zero.
        *next++ = finish(total, std::max<int64_t>(1, row.count * column.count));
      }
    }
  }
  return y;
}

}  // namespace

std::vector<PoolSpan> pool_spans(const WindowAxis& axis, int64_t in, int64_t out,
                                 bool count_padding) {
  std::vector<PoolSpan> spans(out);
  for (int64_t position = 0; position < out; ++position) {
    const int64_t start = position * axis.stride - axis.pad_begin;
    const auto taps_before = [&](int64_t index) {
      return std::clamp<int64_t>(ceil_div(index - start, axis.dilation), 0, axis.size);
    };
    const int64_t taps = taps_before(in) - taps_before(0);
    spans[position] = {.first = taps > 0 ? start + taps_before(0) * axis.dilation : 0,
                       .taps = taps,
                       .count = count_padding ? taps_before(in + axis.pad_end) : taps};
  }
  return spans;
}

WindowAxes Pool::resolve(const Node& node) const {
  const Shape& shape = node.input(0)->shape;
  WindowAxes axes = resolve_pads(window, shape);
  if (!pads_short_input) return axes;
  for (size_t index = 2; WindowAxis & axis : axes) {
    axis.pad_end = std::max(axis.pad_end, axis.extent() - axis.pad_begin - shape[index++]);
  }
  return axes;
}

std::string Pool::describe() const {
  return text(kind == Kind::max ? "max " : "average ", to_string(window),
              ceil_mode ? " ceil_mode" : "", count_padding ? " count_padding" : "");
}

void Pool::infer(const Node& node) const {
  check_inputs(node, 1);
  check_window(window);
  const Value& x = *node.input(0);
  if (kind == Kind::average) check_type(x, {DType::f32, DType::u8}, "an average");
  Shape shape = shape_of_rank(x, 4, "the input");
  for (size_t index = 0; index < window.axes.size(); ++index) {
    const WindowAxis& axis = window.axes[index];
    int64_t& size = shape[2 + index];
    const bool overhangs =
        takes_short_input && size > 0 && size + axis.pad_begin + axis.pad_end < axis.extent();
    size = window_count(axis, window.padding, size, ceil_mode || overhangs);
  }
  set_output(node, x.dtype, std::move(shape));
  MemoryLimit::check_work(work(node));
}

double Pool::work(const Node& node) const {
  const auto& [rows, columns] = window.axes;
  return Op::work(node) * kLoopStepCost * static_cast<double>(rows.size * columns.size);
}

std::vector<Tensor> Pool::evaluate(const Node& node, std::span<const Tensor> inputs) const {
  const Tensor& x = inputs[0];
  if (kind == Kind::max) {
    return {visit_type(x.dtype(), [&]<class T>(T) {
      using Limits = std::numeric_limits<T>;
      const T lowest = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
      return slide<T>(
          *this, node, x, lowest, [](T a, T b) { return std::isnan(b) ? b : std::max(a, b); },
          [](T largest, int64_t) { return largest; });
    })};
  }
  if (x.dtype() == DType::f32) {
    return {slide<float>(*this, node, x, 0.0, std::plus<double>(), [](double sum, int64_t count) {
      return static_cast<float>(sum / static_cast<double>(count));
    })};
  }
  const ScaleAndZero in = per_tensor(*node.input(0));
  const ScaleAndZero out = per_tensor(*node.output());
  return {slide<uint8_t>(
      *this, node, x, int64_t{0},
      [&](int64_t sum, uint8_t pixel) { return sum + pixel - in.zero_point; },
      [&](int64_t sum, int64_t count) {
        const float scale = in.scale / (out.scale * static_cast<float>(count));
        return requantize(sum, scale, out.zero_point);
      })};
}

std::string PoolIndices::describe() const {
  return pool.describe() + (column_major ? " column_major" : "");
}

void PoolIndices::infer(const Node& node) const {
  pool.infer(node);
  check_type(*node.input(0), {DType::f32}, "the input");
  node.output()->dtype = DType::i64;
}

std::vector<Tensor> PoolIndices::evaluate(const Node& node, std::span<const Tensor> inputs) const {
  const auto x = inputs[0].elements<float>();
  const int64_t rows = inputs[0].shape()[2];
  const int64_t columns = inputs[0].shape()[3];
  Tensor places(DType::i64, inputs[0].shape());
  std::iota(places.elements<int64_t>().begin(), places.elements<int64_t>().end(), 0);
  return {slide<int64_t>(
      pool, node, places, int64_t{-1},
      [&](int64_t best, int64_t place) {
        if (best < 0) return place;
        return std::isnan(x[best]) || x[place] <= x[best] ? best : place;
      },
      [&](int64_t best, int64_t) {
        if (!column_major || best < 0) return best;
        const int64_t pixel = best % (rows * columns);
        return best - pixel + pixel % columns * rows + pixel / columns;
      })};
}

}  // namespace dwell
