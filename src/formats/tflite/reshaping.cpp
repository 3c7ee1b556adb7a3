// Operators that give stored elements a new shape, or tell of one.
#include "formats/composites.h"
#include "formats/tflite/translators.h"
#include "ops/math/cast.h"
#include "ops/math/range.h"
#include "ops/shape/reshape.h"

namespace dwell::tflite {

void identity(Operation& op) {
  op.set_stored(op.add(Reshape(Reshape::Rule::identity), {op.stored(0)}));
}

void reshape(Operation& op) {
  Value* target = op.has_input(1) ? op.stored(1) : nullptr;
  if (target == nullptr || target->dtype != DType::i32 || target->rank() != 1) {
    Shape sizes = integers(op.options<schema::ReshapeOptions>().new_shape());
    // Old converters could not write an empty list for a scalar.
    if (sizes == Shape{0}) sizes.clear();
    target = op.constant(sizes);
  }
  op.set_stored(op.add(Reshape(Reshape::Rule::exact_target), {op.stored(0), target}));
}

void squeeze(Operation& op) {
  const Shape axes = integers(op.options<schema::SqueezeOptions>().squeeze_dims());
  op.set_stored(op.add(Reshape(Reshape::Rule::squeeze, axes), {op.stored(0)}));
}

void expand_dims(Operation& op) {
  op.set_stored(op.add(Reshape(Reshape::Rule::unsqueeze, {op.integer(1)}), {op.stored(0)}));
}

void transpose(Operation& op) {
  const Shape axes = op.integers(1);
  std::vector<int> order;
  for (const int64_t axis : axes) order.push_back(normalize_axis(axis, axes.size()));
  op.set_stored(op.add(Transpose(order), {op.stored(0)}));
}

void broadcast_to(Operation& op) { op.set_stored(op.add(Expand(), {op.stored(0), op.stored(1)})); }

void shape(Operation& op) {
  op.set_stored(op.add(Cast(op.output_type()), {op.add(ShapeOf(), {op.stored(0)})}));
}

void rank(Operation& op) { op.set_stored(op.constant(make_scalar(rank_of(*op.stored(0))))); }

void tile(Operation& op) { op.set_stored(add_tile(op.builder(), op.stored(0), op.stored(1))); }

void fill(Operation& op) { op.set_stored(op.add(Expand(), {op.stored(1), op.stored(0)})); }

void zeros_like(Operation& op) {
  Value* x = op.real(0);
  op.set_real(op.builder().fill_like(x, op.builder().scalar_like(0, *x)));
}

void range(Operation& op) {
  op.set_stored(op.builder().add(Range(), {op.stored(0), op.stored(1), op.stored(2)}));
}

}  // namespace dwell::tflite
