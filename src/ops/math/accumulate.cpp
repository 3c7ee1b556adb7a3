#include "ops/math/accumulate.h"

#include "graph/tensors.h"
#include "ops/copy.h"
#include "ops/math/cast.h"
#include "ops/rules.h"

namespace dwell {
namespace {

template <class T>
Tensor accumulate(const Accumulate& op, const Tensor& x) {
  Tensor y = duplicate(cast(x, dtype_of<T>()));
  const AxisSplit split(x.shape(), normalize_axis(op.axis, x.shape().size()));
  for (int64_t outer = 0; outer < split.outer; ++outer) {
    for (int64_t inner = 0; inner < split.inner; ++inner) {
      Wrapping<T> total = op.multiplies ? 1 : 0;
      for (int64_t step = 0; step < split.size; ++step) {
        const int64_t index = op.backward ? split.size - 1 - step : step;
        T& element = y.elements<T>()[(outer * split.size + index) * split.inner + inner];
        const Wrapping<T> before = total;
        total = op.multiplies ? total * element : total + element;
        element = static_cast<T>(op.exclusive ? before : total);
      }
    }
  }
  return cast(y, x.dtype());
}

}  // namespace

std::string Accumulate::describe() const {
  return text(multiplies ? "product" : "sum", " axis=", axis, exclusive ? " exclusive" : "",
              backward ? " backward" : "");
}

void Accumulate::infer(const Node& node) const {
  check_inputs(node, 1);
  const Value& x = *node.input(0);
  if (x.has_shape) normalize_axis(axis, x.shape.size());
  set_output(node, x.dtype, shape_of(x));
}

std::vector<Tensor> Accumulate::evaluate(const Node& /*node*/,
                                         std::span<const Tensor> inputs) const {
  const Tensor& x = inputs[0];
  return {is_float(x.dtype()) ? accumulate<double>(*this, x) : accumulate<int64_t>(*this, x)};
}

}  // namespace dwell
