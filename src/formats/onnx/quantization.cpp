#include "formats/onnx/quantization.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "formats/composites.h"
#include "ops/math/quantize.h"
#include "ops/shape/reshape.h"

namespace dwell::onnx {
namespace {

int64_t count_of(const Value* parameter) {
  if (parameter == nullptr) return 1;
  require<UnsupportedError>(parameter->has_shape && is_static(parameter->shape), "the shape of '",
                            parameter->name, "' depends on the input sizes");
  return element_count(parameter->shape);
}

/// The axis of x that a scale or zero point with several elements runs along.
int axis_of(const Value& parameter, const Value& x, int64_t axis) {
  const int64_t count = count_of(&parameter);
  const int rank = rank_of(x);
  const bool exists = axis >= -rank && axis < rank;
  const int64_t size = exists ? x.shape[normalize_axis(axis, rank)] : -1;
  if (count == 0 || (size != count && !is_free(size))) {
    fail("'", parameter.name, "' has ", count, " elements, which do not fit axis ", axis, " of ",
         to_string(x.shape));
  }
  return normalize_axis(axis, rank);
}

/// A scale or zero point as float32, shaped to broadcast along an axis of x.
Value* along_axis(const Builder& builder, Value* parameter, const Value& x, int64_t axis) {
  Shape shape;
  if (count_of(parameter) != 1) {
    shape.assign(rank_of(x) - axis_of(*parameter, x, axis), 1);
    shape[0] = -1;
  }
  return builder.reshape(builder.cast(parameter, DType::f32), shape);
}

void check_types(DType stored, const Value* zero_point) {
  require(!is_float(stored) && stored != DType::boolean && stored != DType::i64, name_of(stored),
          " is not a quantized type");
  if (zero_point == nullptr || zero_point->dtype == stored) return;
  fail("the zero point '", zero_point->name, "' is ", name_of(zero_point->dtype), ", not ",
       name_of(stored));
}

/// The scales, if they are constant. Throws unless they are finite.
std::vector<float> constant_scales(const Value& scale) {
  require(scale.dtype == DType::f32, "the scale '", scale.name, "' is not a float");
  if (!scale.constant) return {};
  std::vector<float> scales = to_vector<float>(*scale.constant);
  for (const float element : scales) {
    require(std::isfinite(element), "the scale '", scale.name, "' is ", element);
  }
  return scales;
}

/// The parameters for x, if they are constant and every scale is positive.
std::optional<Quantization> fixed_parameters(const Scaling& scaling, const Value& x) {
  Quantization result{.scales = constant_scales(*scaling.scale), .zero_points = {0}};
  if (scaling.block != 0 || result.scales.empty() || std::ranges::min(result.scales) <= 0)
    return {};
  // The kernels of 8 bits take narrow weights, but cannot clamp to a narrow range.
  if (scaling.narrow != nullptr && !x.constant) return {};
  if (const Value* zero_point = scaling.zero_point) {
    if (!zero_point->constant) return {};
    result.zero_points = to_vector<int32_t>(*zero_point->constant);
  }
  for (const Value* parameter : {scaling.scale, scaling.zero_point}) {
    if (count_of(parameter) != 1) result.axis = axis_of(*parameter, x, scaling.axis);
  }
  const size_t count = std::max(result.scales.size(), result.zero_points.size());
  if (result.scales.size() == 1) result.scales.assign(count, float{result.scales[0]});
  if (result.zero_points.size() == 1) {
    result.zero_points.assign(count, int32_t{result.zero_points[0]});
  }
  require(result.scales.size() == result.zero_points.size(),
          "the scales and zero points differ in number");
  return result;
}

/// x as a value that carries these parameters. A file tells what the integers of an input mean
/// only where it uses them, which may be after a change of layout.
Value* with_parameters(const Builder& builder, Value* x, const Quantization& parameters) {
  if (x->quantization == parameters) return x;
  if (x->quantization) x = builder.alias(x);
  x->quantization = parameters;
  if (parameters.scales.size() > 1) return x;
  for (const Node* node = x->producer; node != nullptr; node = node->input(0)->producer) {
    if (!is_rearrangement(*node) || node->input(0)->quantization) break;
    node->input(0)->quantization = parameters;
  }
  return x;
}

/// A scale or zero point as float32 that broadcasts with x.
Value* spread(const Builder& builder, Value* parameter, Value* x, const Scaling& scaling) {
  if (scaling.block == 0) return along_axis(builder, parameter, *x, scaling.axis);
  return spread_over_blocks(builder, builder.cast(parameter, DType::f32), x, scaling.axis,
                            scaling.block);
}

}  // namespace

bool is_plain_bytes(const Value& x) {
  return x.dtype == DType::u8 && !x.constant && x.quantization == Quantization{{1}, {0}};
}

Value* quantize(const Builder& builder, Value* x, const Scaling& scaling, DType dtype) {
  check_types(dtype, scaling.zero_point);
  if (const auto parameters = fixed_parameters(scaling, *x);
      parameters && scaling.narrow == nullptr) {
    return add_quantize(builder, x, *parameters, dtype);
  }
  require(std::ranges::count(constant_scales(*scaling.scale), 0.0F) == 0, "the scale '",
          scaling.scale->name, "' is 0");
  x = builder.combine(Function::div, x, spread(builder, scaling.scale, x, scaling));
  x = builder.apply(Function::round, x);
  if (Value* zero_point = scaling.zero_point) {
    x = builder.combine(Function::add, x, spread(builder, zero_point, x, scaling));
  }
  if (const NarrowType* narrow = scaling.narrow) {
    return builder.cast(
        builder.compute({{Function::clamp, narrow->lowest, narrow->highest}, {Function::round}},
                        {x}),
        dtype);
  }
  // As a Quantize, the rounding joins the steps before it.
  return dtype == DType::u8 ? add_quantize(builder, x, {{1}, {0}}, dtype)
                            : builder.round_to(x, dtype);
}

Value* dequantize(const Builder& builder, Value* x, const Scaling& scaling) {
  check_types(x->dtype, scaling.zero_point);
  if (const auto parameters = fixed_parameters(scaling, *x)) {
    return add_dequantize(builder, with_parameters(builder, x, *parameters), *parameters);
  }
  Value* real = subtract_zero_point(builder, x, nullptr, 0);
  if (Value* zero_point = scaling.zero_point)
    real = builder.combine(Function::sub, real, spread(builder, zero_point, x, scaling));
  return builder.combine(Function::mul, real, spread(builder, scaling.scale, x, scaling));
}

Value* subtract_zero_point(const Builder& builder, Value* x, Value* zero_point, int64_t axis) {
  check_types(x->dtype, zero_point);
  Value* real = is_plain_bytes(*x) ? builder.add(Dequantize(*x->quantization), {x})
                                   : builder.cast(x, DType::f32);
  if (zero_point == nullptr) return real;
  return builder.combine(Function::sub, real, along_axis(builder, zero_point, *x, axis));
}

Value* in_float(const Builder& builder, Value* x, const std::function<Value*(Value*)>& layer) {
  if (!is_8bit(x->dtype)) return layer(x);
  if (!x->quantization || x->quantization->scales.size() > 1) {
    return builder.round_to(layer(builder.cast(x, DType::f32)), x->dtype);
  }
  Value* result = layer(builder.add(Dequantize(*x->quantization), {x}));
  return add_quantize(builder, result, *x->quantization, x->dtype);
}

}  // namespace dwell::onnx
