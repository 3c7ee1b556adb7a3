#include <algorithm>

#include "ops/math/matmul.h"
#include "ops/nn/conv.h"
#include "ops/shape/concat.h"
#include "ops/shape/reshape.h"
#include "passes/quantized/conversions.h"
#include "passes/quantized/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

/// The value before any Reshape and Transpose.
const Value& origin_of(const Value& value) {
  const Value* origin = &value;
  while (origin->producer != nullptr && is_rearrangement(*origin->producer)) {
    origin = origin->producer->inputs[0];
  }
  return *origin;
}

bool is_quantized_constant(const Value& value) {
  const Value& origin = origin_of(value);
  return made_by<Dequantize>(&origin) != nullptr && origin.producer->inputs[0]->constant;
}

/// The constant that the only user of `product` adds to each row, or null.
Value* bias_of(const Value& product) {
  if (product.users.size() != 1) return nullptr;
  const Node& user = *product.users[0];
  const auto* sum = user.as<Elementwise>();
  if (sum == nullptr || sum->program != binary(Function::add).program) return nullptr;
  Value* bias = user.inputs[user.inputs[0] == &product ? 1 : 0];
  if (!bias->constant && !is_quantized_constant(*bias)) return nullptr;
  const int64_t columns = product.shape.back();
  const bool is_row = bias->rank() >= 1 && bias->rank() <= product.rank() &&
                      is_static(bias->shape) && bias->shape.back() == columns &&
                      element_count(bias->shape) == columns;
  return is_row ? bias : nullptr;
}

Value* reshape(Graph& graph, Value* x, const Shape& shape, Node& before) {
  return add_move(graph, Reshape(Reshape::Rule::exact_target), {x, add_integers(graph, shape)},
                  before);
}

/// Gives the rows of `y` the leading axes of `x`.
Value* unflatten(Graph& graph, Value* y, Value* x, Node& before) {
  Shape shape = x->shape;
  shape.back() = y->shape[1];
  // Beside an empty axis, -1 could stand for any size.
  if (std::ranges::count_if(shape, is_free) <= 1 && std::ranges::count(shape, 0) == 0) {
    std::ranges::replace_if(shape, is_free, -1);
    return reshape(graph, y, shape, before);
  }
  Value* sizes = graph.add(ShapeOf(), {x}, {}, &before);
  Value* leading = add_move(graph, Slice(),
                            {sizes, add_integers(graph, {0}), add_integers(graph, {-1})}, before);
  Value* target =
      add_move(graph, Concat(0), {leading, add_integers(graph, {shape.back()})}, before);
  return add_move(graph, Reshape(Reshape::Rule::exact_target), {y, target}, before);
}

void lower(Graph& graph, Node& matmul) {
  Value* x = matmul.inputs[0];
  Value* matrix = matmul.inputs[1];
  const int64_t depth = matrix->shape[0];
  const int64_t columns = matrix->shape[1];
  Value* bias = bias_of(*matmul.output());
  Node& last = bias != nullptr ? *matmul.output()->users[0] : matmul;

  Value* rows = add_move(graph, Transpose({1, 0}), {matrix}, last);
  const bool has_tokens = x->rank() == 3 || x->rank() == 4;
  std::vector<Value*> inputs = {
      has_tokens ? rows_as_pixels(graph, x, last) : reshape(graph, x, {-1, depth, 1, 1}, last),
      reshape(graph, rows, {columns, depth, 1, 1}, last)};
  if (bias != nullptr) inputs.push_back(reshape(graph, bias, {columns}, last));
  Value* y = graph.add(Conv(), inputs, matmul.sources, &last);
  absorb_sources(*y->producer, last);
  supersede(graph, last,
            has_tokens ? pixels_as_rows(graph, y, x->rank(), last) : unflatten(graph, y, x, last));
}

}  // namespace

void lower_quantized_matmuls(Graph& graph) {
  for (Node* node : graph.snapshot()) {
    if (node->as<MatMul>() == nullptr || node->inputs[0]->rank() == 0) continue;
    const Value& matrix = *node->inputs[1];
    const bool is_layer = is_quantized_constant(matrix) && matrix.rank() == 2 &&
                          is_static(matrix.shape) && element_count(matrix.shape) > 0;
    if (is_layer) lower(graph, *node);
  }
}

}  // namespace dwell::passes
