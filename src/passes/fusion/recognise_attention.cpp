#include "ops/math/elementwise.h"
#include "ops/math/matmul.h"
#include "ops/nn/attention.h"
#include "ops/nn/softmax.h"
#include "passes/arithmetic.h"
#include "passes/exactness.h"
#include "passes/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

bool multiplies_matrices(const Node* node) {
  const auto is_matrix = [](const Value* x) { return x->dtype == DType::f32 && x->rank() >= 2; };
  return node != nullptr && node->as<MatMul>() != nullptr && is_matrix(node->inputs[0]) &&
         is_matrix(node->inputs[1]);
}

/// The product of queries and keys, times `scale`, plus each of `biases`.
struct Scores {
  Node* product = nullptr;
  const Node* arithmetic = nullptr;
  float scale = 1;
  std::vector<Value*> biases;
};

/// Whether adding `bias` surely leaves the matrices as many rows and columns.
bool keeps_sides(const Value& bias, const Value& scores) {
  for (int from_end = 1; from_end <= std::min(bias.rank(), 2); ++from_end) {
    const int64_t size = scores.shape.end()[-from_end];
    const int64_t own = bias.shape.end()[-from_end];
    if (own != 1 && own != size && (is_free(size) || size == 1)) return false;
  }
  return bias.has_shape;
}

std::optional<Scores> scores_behind(Value* value) {
  Scores scores{.arithmetic = private_arithmetic(value)};
  if (scores.arithmetic != nullptr) {
    value = scores.arithmetic->inputs[0];
    for (const Operation& written : operations_of(*scores.arithmetic)) {
      const Operation operation = with_reciprocal(written, *value);
      if (operation.is(Function::affine) && operation.step.beta == 0 && scores.biases.empty()) {
        scores.scale *= operation.step.alpha;
      } else if (operation.is(Function::add) && keeps_sides(*operation.operand, *value)) {
        scores.biases.push_back(operation.operand);
      } else {
        return std::nullopt;
      }
    }
  }
  scores.product = value->producer;
  // The scale moves to the queries, which a large one could make overflow.
  const bool shrinks = scores.scale > 0 && scores.scale <= 1;
  return shrinks && value->only_user() != nullptr && multiplies_matrices(scores.product) &&
                 scores.biases.size() <= 1
             ? std::optional(scores)
             : std::nullopt;
}

}  // namespace

void recognise_attention(Graph& graph) {
  const auto exact = find_exact_nodes(graph);
  for (Node* node : graph.snapshot()) {
    if (!multiplies_matrices(node) || node->inputs[0]->only_user() == nullptr) continue;
    const Value& weights = *node->inputs[0];
    const auto* softmax = made_by<Softmax>(&weights);
    if (softmax == nullptr || softmax->logarithm ||
        normalize_axis(softmax->axis, weights.rank()) != weights.rank() - 1) {
      continue;
    }
    const std::optional<Scores> scores = scores_behind(weights.producer->inputs[0]);
    if (!scores || (scores->scale != 1 && exact.contains(scores->arithmetic))) continue;

    Value* queries = scores->product->inputs[0];
    if (scores->scale != 1) {
      queries = graph.add(Elementwise({scaling_step(scores->scale).step}), {queries}, {}, node);
    }
    std::vector<Value*> inputs = {queries, scores->product->inputs[1], node->inputs[1]};
    inputs.insert(inputs.end(), scores->biases.begin(), scores->biases.end());
    Value* result = graph.add(Attention(), std::move(inputs), scores->product->sources, node);
    if (scores->arithmetic != nullptr) absorb_sources(*result->producer, *scores->arithmetic);
    absorb_sources(*result->producer, *weights.producer);
    supersede(graph, *node, result);
  }
}

}  // namespace dwell::passes
