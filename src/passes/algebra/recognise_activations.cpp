// Runs on simplified arithmetic, where a chain of steps with scalar constants is one node.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <span>

#include "graph/tensors.h"
#include "ops/known.h"
#include "passes/arithmetic.h"
#include "passes/exactness.h"
#include "passes/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

using Steps = std::span<const Operation>;

/// Allows for the rounding of a constant such as 1/6, and no more.
bool is_near(float a, float b) { return std::abs(a - b) <= 3e-7F * std::abs(b); }

bool has_step(Steps steps, size_t index, Function function, float alpha = 0, float beta = 0) {
  return index < steps.size() && steps[index].step == unary_step(function, alpha, beta).step;
}

bool is_relu(Steps steps, size_t index) {
  return has_step(steps, index, Function::clamp, 0, std::numeric_limits<float>::infinity());
}

/// Whether the steps begin with 1 + exp(-x).
bool begins_with_logistic_divisor(Steps steps) {
  return has_step(steps, 0, Function::affine, -1, 0) && has_step(steps, 1, Function::exp) &&
         has_step(steps, 2, Function::affine, 1, 1);
}

/// A node's steps as patterns see them, with a product for each division by a constant.
Operations steps_to_match(const Node& node) {
  Operations steps = operations_of(node);
  for (Operation& step : steps) step = with_reciprocal(step, *node.inputs[0]);
  return steps;
}

/// x * alpha + beta, written in `length` steps.
struct Line {
  float alpha = 1;
  float beta = 0;
  size_t length = 0;
};

Line leading_line(Steps steps) {
  Line line;
  for (; line.length < steps.size() && steps[line.length].is(Function::affine); ++line.length) {
    const Instruction& step = steps[line.length].step;
    line.alpha *= step.alpha;
    line.beta = apply(step, line.beta);
  }
  return line;
}

/// height * clamp(x * slope + offset, 0, 1), written in `length` steps.
struct Ramp {
  float slope;
  float offset;
  float height;
  size_t length;

  /// Far from 0, x * slope would round off the digits that tell where on the ramp x lies.
  bool is_hard_sigmoid() const { return is_near(height, 1) && std::abs(offset) <= 2; }
};

/// The ramp that the steps begin with: a clamp or a hard sigmoid, between optional affine steps.
std::optional<Ramp> leading_ramp(Steps steps) {
  const Line before = leading_line(steps);
  if (before.length == steps.size()) return std::nullopt;
  const Instruction bend = steps[before.length].step;
  const Line after = leading_line(steps.subspan(before.length + 1));
  const size_t length = before.length + 1 + after.length;

  if (bend.function == Function::hard_sigmoid && after.beta == 0) {
    return Ramp{before.alpha * bend.alpha, before.beta * bend.alpha + bend.beta, after.alpha,
                length};
  }
  const float width = bend.beta - bend.alpha;
  if (bend.function != Function::clamp || !std::isfinite(width) || width <= 0) return std::nullopt;
  if (!is_near(bend.alpha * after.alpha, -after.beta)) return std::nullopt;
  return Ramp{before.alpha / width, (before.beta - bend.alpha) / width, width * after.alpha,
              length};
}

/// Names the sigmoids, hard or smooth, within one program.
void recognise_sigmoids(Node& node) {
  const Operations operations = operations_of(node);
  const Operations steps = steps_to_match(node);
  Operations result;
  for (Steps rest = steps; !rest.empty();) {
    size_t length = 1;
    if (const auto ramp = leading_ramp(rest); ramp && ramp->length > 1 && ramp->is_hard_sigmoid()) {
      result.push_back(unary_step(Function::hard_sigmoid, ramp->slope, ramp->offset));
      length = ramp->length;
    } else if (begins_with_logistic_divisor(rest) && rest.size() > 3 && rest[3].is(Function::div) &&
               rest[3].step.swapped && known_scalar(*rest[3].operand) == 1.0F &&
               rest[3].operand->rank() <= node.inputs[0]->rank()) {
      result.push_back(unary_step(Function::sigmoid));
      length = 4;
    } else {
      result.push_back(operations[steps.size() - rest.size()]);
    }
    rest = rest.subspan(length);
  }
  if (result.size() < operations.size()) set_operations(node, node.inputs[0], result);
}

/// One side of a binary step, as a function of `root`.
struct Branch {
  Value* root = nullptr;
  Operations steps;
  std::vector<const Node*> nodes;
};

/// Looks through the two nearest nodes at most, which is as deep as any spelling goes.
Branch trace_branch(Value* value) {
  Branch branch{.root = value};
  while (branch.nodes.size() < 2) {
    const Node* node = private_arithmetic(branch.root);
    if (node == nullptr) break;
    const Operations steps = steps_to_match(*node);
    branch.steps.insert(branch.steps.begin(), steps.begin(), steps.end());
    branch.nodes.push_back(node);
    branch.root = node->inputs[0];
  }
  return branch;
}

/// The factor of a branch that only scales.
std::optional<float> factor_of(Steps steps) {
  const Line line = leading_line(steps);
  return line.length == steps.size() && line.beta == 0 ? std::optional(line.alpha) : std::nullopt;
}

Operations scaled(Function function, float factor) {
  if (is_near(factor, 1)) return {unary_step(function)};
  return {unary_step(function), scaling_step(factor)};
}

/// relu(x) + relu(-x) * c, which is how Keras writes PReLU.
Operations match_prelu(Graph& graph, Steps positive, Steps negative) {
  if (positive.size() != 1 || !is_relu(positive, 0) || negative.size() < 3) return {};
  if (!has_step(negative, 0, Function::affine, -1, 0) || !is_relu(negative, 1)) return {};
  if (const auto factor = factor_of(negative.subspan(2))) {
    return {unary_step(Function::leaky_relu, -*factor)};
  }
  const Operation& scaling = negative[2];
  if (negative.size() > 3 || !scaling.is(Function::mul) || !scaling.operand->constant) return {};
  std::vector<float> slopes = to_vector<float>(*scaling.operand->constant);
  for (float& slope : slopes) slope = -slope;
  return {{{.function = Function::prelu},
           graph.add_constant(make_tensor(scaling.operand->shape, slopes))}};
}

/// h, if the steps are h * (1 + erf(x / sqrt(2))).
std::optional<float> gaussian_height(Steps steps) {
  if (steps.size() < 3 || !steps[1].is(Function::erf)) return {};
  const std::optional<float> slope = factor_of(steps.first(1));
  const Line after = leading_line(steps.subspan(2));
  if (after.length != steps.size() - 2) return {};
  if (!slope || !is_near(*slope, std::numbers::sqrt2_v<float> / 2)) return {};
  return after.alpha == after.beta ? std::optional(after.alpha) : std::nullopt;
}

/// The steps for function(a(x), b(x)), or none if that is no known activation.
Operations match(Graph& graph, Function function, Steps a, Steps b) {
  if (function == Function::add) return match_prelu(graph, a, b);
  const std::optional<float> factor = factor_of(a);
  if (!factor) return {};

  if (function == Function::div && b.size() == 3 && begins_with_logistic_divisor(b)) {
    return scaled(Function::silu, *factor);
  }
  if (function == Function::max && a.empty()) {
    const std::optional<float> slope = factor_of(b);
    if (slope && *slope > 0 && *slope < 1) return {unary_step(Function::leaky_relu, *slope)};
  }
  if (function != Function::mul) return {};
  if (b.size() == 1 && b[0].is(Function::sigmoid)) return scaled(Function::silu, *factor);
  if (const auto height = gaussian_height(b)) return scaled(Function::gelu, *factor * *height * 2);
  const std::optional<Ramp> ramp = leading_ramp(b);
  if (ramp && ramp->length == b.size() && is_near(ramp->slope, 1.0F / 6) &&
      is_near(ramp->offset, 0.5F)) {
    return scaled(Function::hard_swish, *factor * ramp->height);
  }
  return {};
}

/// Names an activation whose first step joins two functions of the same value.
void recognise_join(Graph& graph, Node& node) {
  const Operations operations = operations_of(node);
  if (operations.empty() || operations[0].operand == nullptr) return;
  const Instruction& join = operations[0].step;
  Branch a = trace_branch(node.inputs[0]);
  Branch b = trace_branch(operations[0].operand);
  if (a.root != b.root) return;
  if (join.swapped) std::swap(a, b);

  Operations result = match(graph, join.function, a.steps, b.steps);
  if (result.empty() && join.function != Function::div) {
    result = match(graph, join.function, b.steps, a.steps);
  }
  if (result.empty()) return;
  for (const Branch* branch : {&a, &b}) {
    for (const Node* covered : branch->nodes) inherit_sources(node, *covered);
  }
  result.insert(result.end(), operations.begin() + 1, operations.end());
  set_operations(node, a.root, result);
}

}  // namespace

void recognise_activations(Graph& graph) {
  const auto exact = find_exact_nodes(graph);
  for (Node* node : graph.snapshot()) {
    if (!is_float_arithmetic(*node) || exact.contains(node)) continue;
    recognise_sigmoids(*node);
    recognise_join(graph, *node);
  }
}

}  // namespace dwell::passes
