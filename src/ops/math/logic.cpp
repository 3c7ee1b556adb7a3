#include "ops/math/logic.h"

#include <array>
#include <cstring>

#include "graph/tensors.h"
#include "ops/copy.h"
#include "ops/math/cast.h"
#include "ops/rules.h"

namespace dwell {
namespace {

template <class T>
bool holds(Compare::Kind kind, T a, T b) {
  switch (kind) {
    case Compare::Kind::equal: return a == b;
    case Compare::Kind::not_equal: return a != b;
    case Compare::Kind::less: return a < b;
    case Compare::Kind::less_equal: return a <= b;
    case Compare::Kind::greater: return a > b;
    case Compare::Kind::greater_equal: break;
  }
  return a >= b;
}

template <class T>
Tensor compare(Compare::Kind kind, std::span<const Tensor> inputs, const Shape& shape) {
  const Tensor a = broadcast_to(cast(inputs[0], dtype_of<T>()), shape);
  const Tensor b = broadcast_to(cast(inputs[1], dtype_of<T>()), shape);
  Tensor y(DType::boolean, shape);
  std::ranges::transform(a.elements<T>(), b.elements<T>(), y.elements<uint8_t>().begin(),
                         [&](T left, T right) { return holds(kind, left, right); });
  return y;
}

Shape spread(const Tensor& elements, const Node& node) {
  return to_vector<int64_t>(broadcast_to(elements, node.output()->shape));
}

}  // namespace

std::string Compare::describe() const {
  constexpr std::array kNames = {"==", "!=", "<", "<=", ">", ">="};
  return kNames.at(static_cast<size_t>(kind));
}

void Compare::infer(const Node& node) const {
  check_inputs(node, 2);
  check_same_type(*node.input(0), *node.input(1));
  set_output(node, DType::boolean, common_shape(node));
  const auto known = followed_inputs(node);
  if (!known) return;
  Shape results = spread((*known)[0], node);
  std::ranges::transform(
      results, spread((*known)[1], node), results.begin(), [&](int64_t a, int64_t b) {
        return a != b && (is_free(a) || is_free(b)) ? new_free_size() : int64_t{holds(kind, a, b)};
      });
  node.output()->elements = std::move(results);
}

std::vector<Tensor> Compare::evaluate(const Node& node, std::span<const Tensor> inputs) const {
  return {visit_wide_type(inputs[0].dtype(), [&]<class T>(T) {
    return compare<T>(kind, inputs, node.output()->shape);
  })};
}

std::string Where::describe() const { return {}; }

void Where::infer(const Node& node) const {
  check_inputs(node, 3);
  check_type(*node.input(0), {DType::boolean}, "the condition");
  check_same_type(*node.input(1), *node.input(2));
  set_output(node, node.input(1)->dtype, common_shape(node));
  const auto known = followed_inputs(node);
  if (!known) return;
  Shape results = spread((*known)[0], node);
  const Shape if_true = spread((*known)[1], node);
  const Shape if_false = spread((*known)[2], node);
  for (size_t index = 0; int64_t & result : results) {
    result = is_free(result) ? new_free_size() : (result != 0 ? if_true : if_false)[index];
    ++index;
  }
  node.output()->elements = std::move(results);
}

std::vector<Tensor> Where::evaluate(const Node& node, std::span<const Tensor> inputs) const {
  const Shape& shape = node.output()->shape;
  const Tensor conditions = broadcast_to(inputs[0], shape);
  const Tensor if_true = broadcast_to(inputs[1], shape);
  Tensor y = broadcast_to(inputs[2], shape);
  const size_t size = size_of(y.dtype());
  const auto* from = static_cast<const std::byte*>(if_true.data());
  auto* to = static_cast<std::byte*>(y.data());
  for (size_t at = 0; const uint8_t condition : conditions.elements<uint8_t>()) {
    if (condition != 0) std::memcpy(to + at, from + at, size);
    at += size;
  }
  return {y};
}

}  // namespace dwell
