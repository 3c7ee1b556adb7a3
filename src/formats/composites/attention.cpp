// The parts of attention.
#include <limits>

#include "formats/composites.h"
#include "ops/shape/reshape.h"

namespace dwell {

Value* add_mask(const Builder& builder, Value* scores, Value* mask) {
  if (mask->dtype == DType::boolean) {
    mask = builder.where(mask, builder.scalar(0),
                         builder.scalar(-std::numeric_limits<float>::infinity()));
  }
  return builder.combine(Function::add, scores, mask);
}

Value* causal_mask(const Builder& builder, Value* scores) {
  return builder.compare(Compare::Kind::less_equal, builder.positions(scores, -1),
                         builder.positions(scores, -2));
}

Value* transpose_matrices(const Builder& builder, Value* x) {
  require(rank_of(*x) >= 2, "expected matrices, but got the shape ", to_string(x->shape));
  return builder.add(Transpose(matrix_transposition(x->rank())), {x});
}

}  // namespace dwell
