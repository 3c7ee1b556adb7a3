// Operators that combine the elements along some axes.
#include <limits>
#include <set>

#include "formats/composites.h"
#include "formats/tflite/translators.h"
#include "graph/tensors.h"
#include "ops/math/accumulate.h"
#include "ops/math/elementwise.h"
#include "ops/nn/softmax.h"
#include "ops/shape/reshape.h"

namespace dwell::tflite {

Translator reduce(Reduce::Kind kind) {
  return [kind](Operation& op) {
    Value* x = op.real(0);
    // An axis may be listed twice, and an empty list reduces nothing.
    std::set<int64_t> axes;
    for (const int64_t axis : op.integers(1)) axes.insert(normalize_axis(axis, rank_of(*x)));
    Reduce reduction;
    reduction.kind = kind;
    reduction.axes.assign(axes.begin(), axes.end());
    reduction.keep_dims = op.options<schema::ReducerOptions>().keep_dims();
    op.set_real(axes.empty() ? op.add(Reshape(Reshape::Rule::identity), {x})
                             : op.add(reduction, {x}));
  };
}

Translator arg_extreme(bool smallest) {
  return [smallest](Operation& op) {
    ArgExtreme extreme;
    extreme.axis = op.integer(1);
    extreme.smallest = smallest;
    extreme.keep_dims = false;
    extreme.index_type = op.output_type();
    op.set_stored(op.add(extreme, {op.stored(0)}));
  };
}

void softmax(Operation& op) {
  const float beta = op.options<schema::SoftmaxOptions>().beta();
  Value* x = op.real(0);
  // The product would round large logits, whose differences are all that counts.
  if (beta != 1 && is_float(op.stored(0)->dtype)) {
    const Builder builder = op.builder();
    x = builder.combine(Function::sub, x, builder.reduce(Reduce::Kind::max, x, {-1}));
  }
  if (beta != 1) x = op.add(unary(Function::affine, beta), {x});
  op.set_real(op.add(Softmax(), {x}));
}

void log_softmax(Operation& op) {
  Softmax logarithmic;
  logarithmic.logarithm = true;
  op.set_real(op.add(logarithmic, {op.real(0)}));
}

void l2_normalization(Operation& op) {
  constexpr float kLeastNorm = 1e-6F;
  Reduce sum;
  sum.kind = Reduce::Kind::sum;
  sum.axes = {-1};
  Value* x = op.real(0);
  Value* norm =
      op.add(unary(Function::sqrt), {op.add(sum, {op.add(binary(Function::mul), {x, x})})});
  norm = op.add(unary(Function::clamp, kLeastNorm, std::numeric_limits<float>::infinity()), {norm});
  op.set_real(op.add(binary(Function::div), {x, norm}));
}

void local_response_normalization(Operation& op) {
  const auto& options = op.options<schema::LocalResponseNormalizationOptions>();
  const int64_t size = 2 * int64_t{options.radius()} + 1;
  op.set_real(op.to_channels_last(add_response_norm(
      op.builder(), op.to_channels_first(op.real(0)), size,
      options.alpha() * static_cast<float>(size), options.beta(), options.bias())));
}

void cumulative_sum(Operation& op) {
  const auto& options = op.options<schema::CumsumOptions>();
  Accumulate sum;
  sum.axis = op.integer(1);
  sum.exclusive = options.exclusive();
  sum.backward = options.reverse();
  op.set_real(op.add(sum, {op.real(0)}));
}

}  // namespace dwell::tflite
