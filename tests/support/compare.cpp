#include "support/compare.h"

#include <cmath>

#include "graph/tensors.h"
#include "ops/math/cast.h"

namespace dwell::test {

::testing::AssertionResult matches(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return ::testing::AssertionFailure()
           << "got " << name_of(actual.dtype()) << to_string(actual.shape()) << ", expected "
           << name_of(expected.dtype()) << to_string(expected.shape());
  }
  const auto got = to_vector<double>(cast(actual, DType::f64));
  const auto wanted = to_vector<double>(cast(expected, DType::f64));
  double largest = 0;
  for (const double value : wanted) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  const double limit = is_float(expected.dtype()) ? tolerance * largest : 0;
  for (size_t index = 0; index < got.size(); ++index) {
    const double a = got[index];
    const double b = wanted[index];
    if (a == b || (std::isnan(a) && std::isnan(b)) || std::abs(a - b) <= limit) continue;
    return ::testing::AssertionFailure()
           << "element " << index << " of " << to_string(actual.shape()) << " is " << a
           << ", expected " << b;
  }
  return ::testing::AssertionSuccess();
}

}  // namespace dwell::test
