#include "ops/shape/reshape.h"

#include <array>

#include <numeric>
#include "graph/tensors.h"
#include "ops/copy.h"
#include "ops/rules.h"

namespace dwell {
namespace {

/// A product of sizes. Symbols and zeros stay apart, since they cancel but do not divide.
struct Product {
  int64_t number = 1;
  Shape factors;

  explicit Product(std::span<const int64_t> sizes) {
    Shape numbers;
    for (const int64_t size : sizes)
      (is_free(size) || size == 0 ? factors : numbers).push_back(size);
    number = element_count(numbers);
  }

  int64_t size() const {
    if (factors.empty()) return number;
    if (std::ranges::count(factors, 0) > 0) return 0;
    return factors.size() == 1 && number == 1 ? factors[0] : new_free_size();
  }
};

/// The size that completes `others` to as many elements as `whole` has, unless none can.
std::optional<int64_t> missing_size(const Shape& whole, const Shape& others) {
  Product rest(whole);
  const Product divisor(others);
  for (const int64_t factor : divisor.factors) {
    const auto match = std::ranges::find(rest.factors, factor);
    if (match == rest.factors.end()) {
      return factor == 0 ? std::nullopt : std::optional(new_free_size());
    }
    rest.factors.erase(match);
  }
  if (rest.factors.empty() && rest.number % divisor.number != 0) return std::nullopt;
  if (rest.size() == 0) return 0;
  if (rest.number % divisor.number != 0) return new_free_size();
  rest.number /= divisor.number;
  return rest.size();
}

std::optional<Shape> to_target(const Value& x, const Value& target, bool zero_copies) {
  const auto wanted = integer_list(target, "the shape");
  if (!wanted) return std::nullopt;
  const auto refuse = [&] {
    fail("cannot reshape ", to_string(x.shape), " to ", to_string(*wanted));
  };
  Shape shape = *wanted;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] < -1 && !is_free(shape[axis])) refuse();
    if (shape[axis] != 0 || !zero_copies) continue;
    if (x.has_shape && axis >= x.shape.size()) refuse();
    shape[axis] = x.has_shape ? x.shape[axis] : new_free_size();
  }
  if (std::ranges::count(shape, -1) > 1) refuse();
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    const auto size = x.has_shape ? missing_size(x.shape, shape) : new_free_size();
    if (!size) refuse();
    *open = size.value_or(0);
  }
  const bool both_static = x.has_shape && is_static(x.shape) && is_static(shape);
  if (both_static && element_count(shape) != element_count(x.shape)) refuse();
  return shape;
}

std::optional<Shape> squeezed(Shape shape, const Shape& axes) {
  // Any free size may turn out to be 1.
  if (axes.empty() && !is_static(shape)) return std::nullopt;
  constexpr int64_t kDropped = -1;
  for (const int64_t axis : axes) {
    int64_t& size = shape[normalize_axis(axis, shape.size())];
    require(size == kDropped || may_equal(size, 1), "cannot squeeze axis ", axis, " of size ",
            size);
    size = kDropped;
  }
  std::erase(shape, axes.empty() ? 1 : kDropped);
  return shape;
}

Shape unsqueezed(const Shape& sizes, const Shape& axes) {
  Shape shape(sizes.size() + axes.size(), 0);
  for (const int64_t axis : axes) {
    int64_t& size = shape[normalize_axis(axis, shape.size())];
    require(size == 0, "axis ", axis, " is listed twice");
    size = 1;
  }
  auto next = sizes.begin();
  for (int64_t& size : shape) {
    if (size == 0) size = *next++;
  }
  return shape;
}

Shape flattened(const Value& x, const Shape& axes) {
  require(axes.size() == 1, "flattening takes one axis, not ", axes.size());
  if (!x.has_shape) return free_shape(2);
  const int axis = axes[0] == x.rank() ? x.rank() : normalize_axis(axes[0], x.shape.size());
  const std::span<const int64_t> sizes = x.shape;
  return {Product(sizes.first(axis)).size(), Product(sizes.subspan(axis)).size()};
}

std::optional<Shape> new_shape(const Reshape& op, const Node& node) {
  using Rule = Reshape::Rule;
  const bool has_target = op.rule == Rule::target || op.rule == Rule::exact_target;
  check_inputs(node, has_target ? 2 : 1);
  const Value& x = *node.input(0);
  if (has_target) return to_target(x, *node.input(1), op.rule == Rule::target);
  if (op.rule == Rule::flatten) return flattened(x, op.axes);
  if (op.rule == Rule::identity || !x.has_shape) return shape_of(x);
  return op.rule == Rule::squeeze ? squeezed(x.shape, op.axes) : unsqueezed(x.shape, op.axes);
}

}  // namespace

std::string Reshape::describe() const {
  constexpr std::array kNames = {"identity", "target",    "exact_target",
                                 "squeeze",  "unsqueeze", "flatten"};
  return text(kNames.at(static_cast<size_t>(rule)), axes.empty() ? "" : " axes=" + to_string(axes));
}

void Reshape::infer(const Node& node) const {
  auto shape = new_shape(*this, node);
  set_output(node, node.input(0)->dtype, std::move(shape));
  move_elements(node);
}

std::vector<Tensor> Reshape::evaluate(const Node& node, std::span<const Tensor> inputs) const {
  return {inputs[0].reshaped(node.output()->shape)};
}

std::string Transpose::describe() const {
  return "order=" + to_string(Shape(order.begin(), order.end()));
}

void Transpose::infer(const Node& node) const {
  check_inputs(node, 1);
  const Shape sizes = shape_of_rank(*node.input(0), order.size(), "the input");
  Shape shape;
  for (const int axis : order) {
    if (axis < 0 || axis >= std::ssize(order) || std::ranges::count(order, axis) != 1) {
      fail(describe(), " is not a permutation of the axes");
    }
    shape.push_back(sizes[axis]);
  }
  set_output(node, node.input(0)->dtype, std::move(shape));
  move_elements(node);
}

std::vector<Tensor> Transpose::evaluate(const Node& /*node*/,
                                        std::span<const Tensor> inputs) const {
  return {transpose(inputs[0], order)};
}

std::vector<int> matrix_transposition(int rank) {
  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[rank - 2], order[rank - 1]);
  return order;
}

bool is_rearrangement(const Node& node) {
  return node.as<Reshape>() != nullptr || node.as<Transpose>() != nullptr;
}

std::string Expand::describe() const { return {}; }

void Expand::infer(const Node& node) const {
  check_inputs(node, 2);
  const Value& x = *node.input(0);
  const auto target = integer_list(*node.input(1), "the shape");
  set_output(node, x.dtype,
             x.has_shape && target ? std::optional(broadcast(x.shape, *target)) : std::nullopt);
  move_elements(node);
}

std::vector<Tensor> Expand::evaluate(const Node& node, std::span<const Tensor> inputs) const {
  return {broadcast_to(inputs[0], node.output()->shape)};
}

std::string ShapeOf::describe() const { return {}; }

void ShapeOf::infer(const Node& node) const {
  check_inputs(node, 1);
  const Value& x = *node.input(0);
  set_output(node, DType::i64, Shape{x.has_shape ? x.rank() : new_free_size()});
  node.output()->elements = shape_of(x);
}

std::vector<Tensor> ShapeOf::evaluate(const Node& node, std::span<const Tensor> /*inputs*/) const {
  return {make_tensor(node.input(0)->shape)};
}

}  // namespace dwell
