// Runs while each step of arithmetic is still a node of its own.
#include <algorithm>
#include <numeric>

#include "ops/known.h"
#include "ops/math/reduce.h"
#include "ops/nn/layer_norm.h"
#include "ops/shape/reshape.h"
#include "passes/arithmetic.h"
#include "passes/exactness.h"
#include "passes/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

/// The arguments of the one step that makes `value`, in order, if that step is `function`.
std::vector<Value*> arguments_of(const Value* value, Function function) {
  if (value->producer == nullptr || !is_float_arithmetic(*value->producer)) return {};
  const Operations steps = operations_of(*value->producer);
  if (steps.size() != 1 || !steps[0].is(function)) return {};
  Value* x = value->producer->inputs[0];
  if (steps[0].operand == nullptr) return {x};
  return steps[0].step.swapped ? std::vector{steps[0].operand, x}
                               : std::vector{x, steps[0].operand};
}

/// The axes of a mean that keeps them, in order.
std::vector<int> mean_axes(const Value* value) {
  const auto* mean = made_by<Reduce>(value);
  if (mean == nullptr || mean->kind != Reduce::Kind::mean || !mean->keep_dims) return {};
  if (!value->has_shape) return {};
  std::vector<int> axes;
  for (const int64_t axis : mean->axes) axes.push_back(normalize_axis(axis, value->shape.size()));
  std::ranges::sort(axes);
  return axes;
}

/// x, if the value is x less its mean over `axes`.
Value* uncentred(const Value* value, const std::vector<int>& axes) {
  const std::vector<Value*> terms = arguments_of(value, Function::sub);
  if (terms.empty() || mean_axes(terms[1]) != axes) return nullptr;
  return terms[1]->producer->inputs[0] == terms[0] ? terms[0] : nullptr;
}

/// x, if the value is x squared.
Value* base_of_square(const Value* value) {
  const std::vector<Value*> power = arguments_of(value, Function::pow);
  if (!power.empty()) return known_scalar(*power[1]) == 2.F ? power[0] : nullptr;
  const std::vector<Value*> factors = arguments_of(value, Function::mul);
  return !factors.empty() && factors[0] == factors[1] ? factors[0] : nullptr;
}

struct Normalisation {
  Value* x;
  std::vector<int> axes;
  float epsilon;
};

/// (x - mean(x)) / sqrt(mean((x - mean(x))^2) + epsilon), where the difference may be made twice.
std::optional<Normalisation> match(const Value* quotient) {
  const std::vector<Value*> sides = arguments_of(quotient, Function::div);
  if (sides.empty()) return std::nullopt;
  const std::vector<Value*> root = arguments_of(sides[1], Function::sqrt);
  if (root.empty()) return std::nullopt;
  std::vector<Value*> terms = arguments_of(root[0], Function::add);
  if (terms.empty()) return std::nullopt;
  if (terms[0]->constant) std::swap(terms[0], terms[1]);
  const std::optional<float> epsilon = known_scalar(*terms[1]);
  const std::vector<int> axes = mean_axes(terms[0]);
  if (!epsilon || axes.empty()) return std::nullopt;
  const Value* deviation = base_of_square(terms[0]->producer->inputs[0]);
  Value* x = uncentred(sides[0], axes);
  if (x == nullptr || deviation == nullptr || uncentred(deviation, axes) != x) return std::nullopt;
  if (x->rank() != quotient->rank()) return std::nullopt;
  return Normalisation{x, axes, *epsilon};
}

/// Gives `heir` the sources of all the nodes between `x` and `value`.
void inherit_down_to(Node& heir, const Value* value, const Value* x) {
  if (value == x || value->producer == nullptr) return;
  inherit_sources(heir, *value->producer);
  for (const Value* input : value->producer->inputs) {
    if (!input->constant) inherit_down_to(heir, input, x);
  }
}

/// Other axes than the last ones come to the end through views, as the channels of an image do.
void replace(Graph& graph, Node& quotient, const Normalisation& found) {
  std::vector<int> order(found.x->rank());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](int axis) { return std::ranges::count(found.axes, axis) > 0; });
  LayerNorm norm;
  norm.axis = std::ssize(order);
  norm.epsilon = found.epsilon;
  order.insert(order.end(), found.axes.begin(), found.axes.end());
  const std::vector<int> back = inverse(order);
  const auto transposed = [&](Value* value, const std::vector<int>& to) {
    return std::ranges::is_sorted(to) ? value : add_move(graph, Transpose(to), {value}, quotient);
  };
  Value* result = graph.add(norm, {transposed(found.x, order)}, {}, &quotient);
  inherit_down_to(*result->producer, quotient.output(), found.x);
  quotient.sources.clear();
  supersede(graph, quotient, transposed(result, back));
}

/// Makes the next step on a LayerNorm's result its scale or shift, if it is a constant row.
void absorb_row(Graph& graph, Node& norm, Function function, size_t input) {
  Node* user = norm.output()->only_user();
  if (user == nullptr || norm.input(input) != nullptr || norm.input(LayerNorm::kShift) != nullptr) {
    return;
  }
  const std::vector<Value*> terms = arguments_of(user->output(), function);
  if (terms.empty() || !same_shape(*user->output(), *norm.output())) return;
  const Value* factors = terms[terms[0] == norm.output() ? 1 : 0];
  const Shape& shape = norm.output()->shape;
  const Shape row(shape.begin() + normalize_axis(norm.as<LayerNorm>()->axis, shape.size()),
                  shape.end());
  if (!factors->constant || factors->shape.size() < row.size() || !is_static(row)) return;
  if (!std::ranges::equal(std::span(factors->shape).last(row.size()), row) ||
      element_count(factors->shape) != element_count(row)) {
    return;
  }
  Graph::set_input(norm, input, graph.add_constant(factors->constant->reshaped(row)));
  absorb_sources(norm, *user);
  bypass(graph, *user, norm.output());
}

}  // namespace

void recognise_layer_norms(Graph& graph) {
  const auto exact = find_exact_nodes(graph);
  for (Node* node : graph.snapshot()) {
    if (!is_float_arithmetic(*node) || exact.contains(node)) continue;
    if (const auto found = match(node->output())) replace(graph, *node, *found);
  }
  for (Node* node : graph.snapshot()) {
    if (node->as<LayerNorm>() == nullptr || exact.contains(node->output()->only_user())) continue;
    absorb_row(graph, *node, Function::mul, LayerNorm::kScale);
    absorb_row(graph, *node, Function::add, LayerNorm::kShift);
  }
}

}  // namespace dwell::passes
