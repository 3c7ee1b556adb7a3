#include <algorithm>

#include "ops/math/matmul.h"
#include "ops/nn/conv.h"
#include "ops/shape/reshape.h"
#include "passes/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

/// [K, O] to [O, K, 1, 1], in tiles that stay in the cache: a classifier's matrix is megabytes.
Tensor to_filters(const Tensor& matrix) {
  constexpr int64_t kTile = 16;
  const int64_t rows = matrix.shape()[0];
  const int64_t columns = matrix.shape()[1];
  Tensor filters(DType::f32, {columns, rows, 1, 1});
  const float* from = matrix.elements<float>().data();
  float* to = filters.elements<float>().data();
  for (int64_t first_row = 0; first_row < rows; first_row += kTile) {
    const int64_t end_row = std::min(rows, first_row + kTile);
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = first_row; row < end_row; ++row) {
        to[column * rows + row] = from[row * columns + column];
      }
    }
  }
  return filters;
}

/// The filters of a constant matrix. One that a file stores transposed is used as it lies.
std::optional<Tensor> filters_of(const Value& matrix) {
  if (matrix.rank() != 2 || matrix.dtype != DType::f32) return std::nullopt;
  if (matrix.constant) return to_filters(*matrix.constant);
  const auto* transpose = made_by<Transpose>(&matrix);
  if (transpose == nullptr || transpose->order[0] != 1) return std::nullopt;
  const Value& stored = *matrix.producer->inputs[0];
  if (!stored.constant) return std::nullopt;
  return stored.constant->reshaped({stored.shape[0], stored.shape[1], 1, 1});
}

}  // namespace

void matmuls_to_convs(Graph& graph) {
  for (Node* node : graph.snapshot()) {
    if (node->as<MatMul>() == nullptr) continue;
    Value* value = node->inputs[0];
    const int rank = value->rank();
    if (rank < 1 || rank > 4 || value->constant) continue;
    std::optional<Tensor> filters = filters_of(*node->inputs[1]);
    if (!filters) continue;

    value =
        add_twin(graph, *node, std::make_shared<const Conv>(),
                 {rows_as_pixels(graph, value, *node), graph.add_constant(std::move(*filters))});
    supersede(graph, *node, pixels_as_rows(graph, value, rank, *node));
  }
}

}  // namespace dwell::passes
