// Operators that make or read booleans, or search by value.
#include "formats/composites.h"
#include "formats/tflite/translators.h"
#include "ops/detect/non_max_suppression.h"
#include "ops/known.h"
#include "ops/math/search.h"
#include "ops/shape/concat.h"
#include "ops/shape/gather.h"
#include "ops/shape/pad.h"
#include "ops/shape/reshape.h"

namespace dwell::tflite {

Translator compare(Compare::Kind kind) {
  return [kind](Operation& op) { op.set_stored(op.add(Compare(kind), {op.real(0), op.real(1)})); };
}

void logical_not(Operation& op) {
  Value* x = op.stored(0);
  op.set_stored(op.add(Compare(Compare::Kind::equal), {x, op.builder().scalar_like(0, *x)}));
}

Translator select(bool broadcasts) {
  return [broadcasts](Operation& op) {
    Value* condition = op.stored(0);
    if (!broadcasts && rank_of(*condition) == 1 && rank_of(*op.stored(1)) > 1) {
      // A list picks along the first axis.
      condition = op.builder().along_first_axis(condition, op.stored(1)->rank());
    }
    op.set_stored(op.add(Where(), {condition, op.stored(1), op.stored(2)}));
  };
}

void where(Operation& op) {
  op.set_stored(op.add(Transpose({1, 0}), {op.add(NonZero(), {op.stored(0)})}));
}

void top_k(Operation& op) {
  TopK search;
  search.index_type = op.output_type(1);
  const std::vector<Value*> results = op.builder().add_all(search, {op.stored(0), op.stored(1)});
  op.set_stored(results[0], 0);
  op.set_stored(results[1], 1);
}

void one_hot(Operation& op) {
  Value* is_hot = add_one_hot(op.builder(), op.stored(0), op.stored(1),
                              op.options<schema::OneHotOptions>().axis());
  op.set_stored(op.add(Where(), {is_hot, op.stored(2), op.stored(3)}));
}

/// Version 5 also gives the scores. Zeros fill both lists up to the most boxes that may come out.
void non_max_suppression(Operation& op) {
  const Builder builder = op.builder();
  const bool gives_scores = op.has_input(5);
  Value* most = builder.reshape(builder.cast(op.stored(2), DType::i64), {1});
  NonMaxSuppression suppression;
  suppression.is_strict = true;
  std::vector<Value*> inputs = {builder.unsqueeze(op.stored(0), {0}),
                                builder.unsqueeze(op.stored(1), {0, 1}), most, op.stored(3),
                                op.stored(4)};
  const bool is_soft = gives_scores && known_scalar(*op.stored(5)) != 0.F;
  SoftSuppression soft;
  soft.hard = suppression;
  if (is_soft) inputs.push_back(op.stored(5));
  const std::vector<Value*> found =
      is_soft ? builder.add_all(soft, inputs) : builder.add_all(suppression, inputs);
  Value* indices = op.add(Gather(1), {found[0], op.constant(make_scalar<int64_t>(2))});
  Value* count = builder.shape_of(indices);
  Value* pads = op.add(Concat(0), {builder.list({0}), builder.combine(Function::sub, most, count)});
  const auto filled = [&](Value* list) {
    return builder.reshape_to(op.add(Pad(), {list, pads}), {most});
  };
  op.set_stored(builder.cast(filled(indices), DType::i32), 0);
  if (gives_scores)
    op.set_stored(filled(is_soft ? found[1] : op.add(Gather(0), {op.stored(1), indices})), 1);
  op.set_stored(builder.cast(builder.reshape(count, {}), DType::i32), gives_scores ? 2 : 1);
}

}  // namespace dwell::tflite
