#pragma once

#include <vector>

#include "graph/graph.h"
#include "ops/nn/pool.h"
#include "support/random.h"

namespace dwell::test {

/// Writes small float graphs. The file's name of each node is its operator's and its number.
class PlanBuilder {
 public:
  Value* input(Shape shape);
  Value* constant(Shape shape);
  /// An [N, H, W, C] input as an image, which so arrives in channels-last.
  Value* image(const Shape& shape);

  Value* conv(Value* x, int64_t channels);
  Value* pool(Value* x, Pool::Kind kind = Pool::Kind::max);
  Value* tanh(Value* x);
  Value* add(Value* a, Value* b);
  /// Has only the reference kernel.
  Value* softmax(Value* x);

  Value* reshape(Value* x, const Shape& shape);
  Value* transpose(Value* x, std::vector<int> order);
  Value* nhwc(Value* x) { return transpose(x, {0, 2, 3, 1}); }
  Value* expand(Value* x, const Shape& shape);
  Value* slice(Value* x, int64_t axis, int64_t begin, int64_t end, int64_t step = 1);
  Value* gather(Value* x, int64_t axis, const Tensor& indices);
  Value* concat(std::vector<Value*> parts, int64_t axis);

  const Graph& finish(const std::vector<Value*>& outputs);

 private:
  template <class Kind>
  Value* node(Kind op, std::vector<Value*> inputs);
  Value* integers(const Shape& elements);

  Graph graph_;
  Random random_{7};
};

}  // namespace dwell::test
