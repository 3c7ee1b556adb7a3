#include "ops/math/cast.h"

#include <bit>
#include <cmath>

#include "graph/tensors.h"
#include "ops/math/numbers.h"
#include "ops/rules.h"

namespace dwell {
namespace {

/// By way of a float it would round twice.
uint16_t double_to_half(double value) {
  constexpr double kFirstOverflow = 65520;
  const uint32_t sign = std::signbit(value) ? kHalfSign : 0;
  const double magnitude = std::abs(value);
  if (std::isnan(value)) return kHalfNan;
  if (magnitude >= kFirstOverflow) return sign | kHalfInfinity;
  const auto field = static_cast<int>(std::bit_cast<uint64_t>(magnitude) >> 52);
  const int exponent = std::max(field - 1023, -14);
  // Beside a number 2^42 times as large, rounding leaves just float16's bits, as the lowest ones.
  const auto large = std::bit_cast<double>(static_cast<uint64_t>(exponent + 42 + 1023) << 52);
  const auto significand = static_cast<uint32_t>(std::bit_cast<uint64_t>(magnitude + large));
  // The significand's leading 1, and any carry from rounding, add to the exponent's field.
  return sign | (((exponent + 14) << 10) + significand);
}

template <class From, class To, class Convert>
Tensor map(const Tensor& x, DType to, Convert function) {
  Tensor result(to, x.shape());
  std::ranges::transform(x.elements<From>(), result.elements<To>().begin(), function);
  return result;
}

}  // namespace

Tensor cast(const Tensor& x, DType to) {
  if (x.dtype() == to) return x;
  if (x.dtype() == DType::f16) {
    return cast(map<uint16_t, float>(x, DType::f32, [](auto bits) { return from_half(bits); }), to);
  }
  return visit_type(x.dtype(), [&]<class From>(From) {
    if (to == DType::f16) {
      return map<From, uint16_t>(x, to,
                                 [](From v) { return double_to_half(static_cast<double>(v)); });
    }
    if (to == DType::boolean) return map<From, uint8_t>(x, to, [](From v) { return v != 0; });
    return visit_type(to, [&]<class To>(To) {
      return map<From, To>(x, to, [](From value) { return convert<To>(value); });
    });
  });
}

std::string Cast::describe() const { return text("to=", name_of(to)); }

void Cast::infer(const Node& node) const {
  check_inputs(node, 1);
  set_output(node, to, shape_of(*node.input(0)));
  const auto known = followed_elements(*node.input(0));
  if (!known || !is_followed(*node.output())) return;
  Shape elements = to_vector<int64_t>(*known);
  for (int64_t& element : elements) {
    if (to == DType::i32 && !is_free(element)) element = static_cast<int32_t>(element);
    if (to == DType::boolean) element = is_free(element) ? new_free_size() : int64_t{element != 0};
  }
  node.output()->elements = std::move(elements);
}

std::vector<Tensor> Cast::evaluate(const Node& /*node*/, std::span<const Tensor> inputs) const {
  return {cast(inputs[0], to)};
}

}  // namespace dwell
