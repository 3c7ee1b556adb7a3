#include "inspect/real_values.h"

#include <cmath>
#include <functional>
#include <numeric>

#include "graph/tensors.h"
#include "graph/verify.h"
#include "ops/math/cast.h"

namespace dwell {
namespace {

/// The scale and the zero point of each element.
class Mapping {
 public:
  Mapping(const Tensor& tensor, const std::optional<Quantization>& quantization)
      : pairs_(quantization.value_or(Quantization{.scales = {1}, .zero_points = {0}})) {
    // A graph verifies this only where it knows the shape.
    if (quantization) verify(pairs_, tensor.dtype(), tensor.shape());
    if (pairs_.scales.size() == 1) return;
    const Shape& shape = tensor.shape();
    const int axis = normalize_axis(pairs_.axis, shape.size());
    run_ = std::reduce(shape.begin() + axis + 1, shape.end(), size_t{1}, std::multiplies());
  }

  double scale(size_t element) const { return pick(pairs_.scales, element); }
  double zero_point(size_t element) const { return pick(pairs_.zero_points, element); }

 private:
  template <class T>
  T pick(const std::vector<T>& values, size_t element) const {
    return values.size() == 1 ? values.front() : values[element / run_ % values.size()];
  }

  Quantization pairs_;
  /// How many neighbouring elements share a pair.
  size_t run_ = 1;
};

}  // namespace

std::vector<double> real_values(const Tensor& tensor,
                                const std::optional<Quantization>& quantization) {
  const Mapping mapping(tensor, quantization);
  const Tensor wide = cast(tensor, DType::f64);
  const std::span<const double> stored = wide.elements<double>();
  std::vector<double> values(stored.size());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = (stored[i] - mapping.zero_point(i)) * mapping.scale(i);
  }
  return values;
}

void store_real_values(std::span<const double> values,
                       const std::optional<Quantization>& quantization, Tensor& tensor) {
  const Mapping mapping(tensor, quantization);
  Tensor wide(DType::f64, tensor.shape());
  const std::span<double> stored = wide.elements<double>();
  for (size_t i = 0; i < values.size(); ++i) {
    stored[i] = is_float(tensor.dtype())
                    ? values[i]
                    : std::nearbyint(values[i] / mapping.scale(i)) + mapping.zero_point(i);
  }
  tensor = cast(wide, tensor.dtype());
}

}  // namespace dwell
