// Operators with weights. Rearranging constant weights is left to the passes, which keep quantized
// ones in integers.
#include <algorithm>
#include <functional>

#include "base/limits.h"
#include "formats/composites.h"
#include "formats/integers.h"
#include "formats/tflite/translators.h"
#include "formats/volumes.h"
#include "graph/tensors.h"
#include "ops/known.h"
#include "ops/math/cast.h"
#include "ops/math/matmul.h"
#include "ops/math/quantize.h"
#include "ops/nn/conv.h"
#include "ops/nn/window.h"
#include "ops/rules.h"
#include "ops/shape/concat.h"
#include "ops/shape/pad.h"
#include "ops/shape/reshape.h"
#include "ops/shape/slice.h"

namespace dwell::tflite {
namespace {

constexpr int kWeights = 1;

/// Which inputs hold the data and the bias, and which axis of the weights counts output channels.
struct Roles {
  int data = 0;
  int bias = 2;
  int channel_axis = 0;
};

Value* real_weights(Operation& op, const Roles& roles) {
  Value* weights = op.stored(kWeights);
  if (weights->dtype == DType::f16) return op.add(Cast(DType::f32), {weights});
  if (is_float(weights->dtype)) return weights;
  if (op.has_blocks(kWeights)) return op.real(kWeights);
  Quantization parameters = op.quantization(kWeights, roles.channel_axis);
  if (is_float(op.stored(roles.data)->dtype) && weights->constant && is_8bit(weights->dtype)) {
    // Beside float data, weights are signed and symmetric whatever their type says.
    Tensor bytes(DType::i8, weights->shape);
    std::ranges::copy(weights->constant->elements<int8_t>(), bytes.elements<int8_t>().begin());
    weights = op.constant(bytes);
    std::ranges::fill(parameters.zero_points, 0);
  }
  return op.add(Dequantize(parameters), {weights});
}

Value* real_bias(Operation& op, const Roles& roles) {
  if (!op.has_input(roles.bias)) return nullptr;
  Value* bias = op.stored(roles.bias);
  if (rank_of(*bias) != 1) {
    bias = op.add(Reshape(Reshape::Rule::target), {bias, op.constant(Shape{-1})});
  }
  if (bias->dtype == DType::f16) return op.add(Cast(DType::f32), {bias});
  if (is_float(bias->dtype)) return bias;
  // An integer bias joins the sum as it is, whatever parameters the file gives it.
  std::vector<float> scales = op.quantization(kWeights, roles.channel_axis).scales;
  const float data_scale = op.quantization(roles.data).scales[0];
  for (float& scale : scales) scale *= data_scale;
  if (bias->dtype == DType::i64) {
    // It belongs to activations of 16 bits, which are floats here.
    return op.builder().combine(Function::mul, op.builder().cast(bias, DType::f32),
                                op.constant(make_tensor(scales)));
  }
  return op.add(Dequantize({scales, std::vector<int32_t>(scales.size())}), {bias});
}

Value* add_conv(Operation& op, const Conv& conv, Value* x, Value* weights, const Roles& roles) {
  Value* bias = real_bias(op, roles);
  return bias != nullptr ? op.add(conv, {x, weights, bias}) : op.add(conv, {x, weights});
}

/// As [O, C / groups, kH, kW].
Value* filters_of(Operation& op, const Roles& roles) {
  Value* weights = real_weights(op, roles);
  if (roles.channel_axis == 0) return op.to_channels_first(weights);
  require(rank_of(*weights) == 4 && weights->shape[0] == 1,
          "depthwise weights must be [1, H, W, C], not ", to_string(weights->shape));
  return op.add(Transpose({3, 0, 1, 2}), {weights});
}

/// The window, but for its sizes.
template <class Options>
Window steps_of(const Operation& op) {
  const auto& options = op.options<Options>();
  return window_of(options.padding(), {{{1, options.stride_h(), options.dilation_h()},
                                        {1, options.stride_w(), options.dilation_w()}}});
}

/// Takes a real image and returns a stored one, both with their channels last.
template <class Options>
Value* convolve(Operation& op, Value* image, Window window) {
  constexpr bool kIsDepthwise = std::is_same_v<Options, schema::DepthwiseConv2DOptions>;
  const Roles roles{.channel_axis = kIsDepthwise ? 3 : 0};
  Value* weights = filters_of(op, roles);
  Value* x = op.to_channels_first(image);
  Conv conv;
  conv.window = window;
  for (const int axis : {0, 1}) conv.window.axes[axis].size = fixed_size(*weights, 2 + axis);
  const int64_t per_group = fixed_size(*weights, 1);
  if (!is_free(x->shape[1]) && per_group > 0) {
    conv.groups = std::max<int64_t>(x->shape[1] / per_group, 1);
  } else if (kIsDepthwise) {
    conv.groups = fixed_size(*x, 1);
  }
  Value* y = add_conv(op, conv, x, weights, roles);
  return op.to_stored(op.to_channels_last(op.activate(y, op.options<Options>().activation())));
}

/// What `gather`, a BATCH_TO_SPACE_ND, makes of a convolution of a SPACE_TO_BATCH_ND. Null if its
/// input is anything else, or no one dilated convolution does the same.
template <class Options>
Value* dilate(Operation& gather, std::string_view type) {
  std::optional<Operation> conv = gather.producer(type);
  std::optional<Operation> spread = conv ? conv->producer("SPACE_TO_BATCH_ND") : std::nullopt;
  if (!spread || steps_of<Options>(*conv) != Window()) return nullptr;
  const Shape blocks = spread->integers(1);
  const Shape pairs = {2, 2};
  if (blocks.size() != 2 || blocks != gather.integers(1) || spread->stored(2)->shape != pairs ||
      gather.stored(2)->shape != pairs) {
    return nullptr;
  }
  const Builder builder = gather.builder();
  Value* pads = Integers(builder, spread->stored(2)) - Integers(builder, gather.stored(2));
  Value* image = spread->real_at_output_scale(0);
  Window window;
  for (const int axis : {0, 1}) window.axes[axis].dilation = blocks[axis];
  const std::optional<Shape> known = known_integers(*pads);
  if (known && std::ranges::min(*known) >= 0) {
    for (size_t index = 0; WindowAxis & axis : window.axes) {
      axis.pad_begin = (*known)[index++];
      axis.pad_end = (*known)[index++];
    }
  } else {
    // With free sizes, the pads and the crops are both computed.
    Value* none = builder.list({0});
    const Integers sides(builder, builder.reshape(pads, {-1}));
    image = builder.add(Pad(), {image, builder.add(Concat(0), {none, sides[0], sides[2], none, none,
                                                               sides[1], sides[3], none})});
  }
  return convolve<Options>(*conv, image, window);
}

/// `order` takes the weights to [O, C, kD, kH, kW].
void convolve_volume(Operation& op, VolumeConv conv, const Roles& roles, std::vector<int> order) {
  const auto& options = op.options<schema::Conv3DOptions>();
  const Builder builder = op.builder();
  Value* weights = builder.transpose(op.real(kWeights), std::move(order));
  conv.planar.window = steps_of<schema::Conv3DOptions>(op);
  for (const int axis : {0, 1}) conv.planar.window.axes[axis].size = fixed_size(*weights, 3 + axis);
  conv.depth = {fixed_size(*weights, 2), options.stride_d(), options.dilation_d()};
  Value* y = add_volume_conv(builder, conv, builder.transpose(op.real(roles.data), {0, 4, 1, 2, 3}),
                             weights, real_bias(op, roles));
  op.set_real(builder.transpose(op.activate(y, options.activation()), {0, 2, 3, 4, 1}));
}

Conv transposed_conv(const Value& weights, int64_t stride_h, int64_t stride_w) {
  require(stride_h > 0 && stride_w > 0, "its strides must be positive");
  Conv conv;
  conv.transposed = true;
  conv.window.axes = {{{fixed_size(weights, 2), stride_h}, {fixed_size(weights, 3), stride_w}}};
  check_window(conv.window);
  return conv;
}

}  // namespace

void conv_2d(Operation& op) {
  using Options = schema::Conv2DOptions;
  op.set_stored(convolve<Options>(op, op.real(0), steps_of<Options>(op)));
}

void depthwise_conv_2d(Operation& op) {
  using Options = schema::DepthwiseConv2DOptions;
  op.set_stored(convolve<Options>(op, op.real(0), steps_of<Options>(op)));
}

Value* as_dilated_conv(Operation& batch_to_space) {
  Value* y = dilate<schema::Conv2DOptions>(batch_to_space, "CONV_2D");
  return y != nullptr ? y
                      : dilate<schema::DepthwiseConv2DOptions>(batch_to_space, "DEPTHWISE_CONV_2D");
}

void transpose_conv(Operation& op) {
  const Roles roles{.data = 2, .bias = 3};
  const auto& options = op.options<schema::TransposeConvOptions>();
  Value* x = op.to_channels_first(op.real(roles.data));
  Value* weights = op.to_channels_first(real_weights(op, roles));
  const Shape wanted = integer_list(*op.stored(0), "the output's shape").value_or(Shape());
  require(wanted.size() == 4, "the output's shape must hold four sizes");

  Conv conv = transposed_conv(*weights, options.stride_h(), options.stride_w());
  const bool same = window_of(options.padding(), {}).padding != Padding::fixed;
  for (int axis = 0; axis < 2; ++axis) {
    // The start is cropped by what the forward convolution of such an output would pad.
    WindowAxis& window = conv.window.axes[axis];
    // Of free sizes, Keras asks for the one that has the same pads as it has for one pixel.
    const bool is_fixed = !is_free(wanted[1 + axis]);
    const int64_t pixels = is_fixed ? fixed_size(*x, 2 + axis) : 1;
    const int64_t size =
        is_fixed ? wanted[1 + axis] : std::max(window.stride, same ? 0 : window.size);
    require(size >= 0 && size <= kLargestSize, "the output cannot have the size ", size);
    const int64_t overhang =
        (ceil_div(size, window.stride) - 1) * window.stride + window.size - size;
    window.pad_begin = same ? std::max<int64_t>(overhang, 0) / 2 : 0;
    const int64_t full = (pixels - 1) * window.stride + window.size;
    const int64_t excess = full - window.pad_begin - size;
    window.pad_end = std::max<int64_t>(excess, 0);
    conv.output_padding[axis] = std::max<int64_t>(-excess, 0);
  }
  Value* y = add_conv(op, conv, x, weights, roles);
  y = op.to_channels_last(op.activate(y, options.activation()));
  // This refuses any other size once it is known.
  if (!is_static(std::span(wanted).subspan(1, 2)))
    y = op.add(Reshape(Reshape::Rule::exact_target), {y, op.stored(0)});
  op.set_real(y);
}

void mediapipe_transpose_conv(Operation& op) {
  const auto [padding, stride_w, stride_h] = op.raw_options<3>();
  const bool has_activation = op.custom_options().size() >= 4 * sizeof(int32_t);
  require<UnsupportedError>(!has_activation || op.raw_options<4>()[3] == 0,
                            "a fused activation is not supported");
  const bool same = mediapipe_padding(padding) == schema::Padding::SAME;
  Value* x = op.to_channels_first(op.real(0));
  Value* weights = op.to_channels_first(real_weights(op, {}));
  Conv conv = transposed_conv(*weights, stride_h, stride_w);
  for (int axis = 0; same && axis < 2; ++axis) {
    WindowAxis& window = conv.window.axes[axis];
    const int64_t remainder = (fixed_size(*x, 2 + axis) - 1) % window.stride;
    const int64_t total = std::max<int64_t>(window.size - remainder - 1, 0);
    window.pad_begin = total / 2;
    window.pad_end = total - window.pad_begin;
  }
  op.set_real(op.to_channels_last(add_conv(op, conv, x, weights, {})));
}

void conv_3d(Operation& op) { convolve_volume(op, {}, {.channel_axis = 4}, {4, 3, 0, 1, 2}); }

void transpose_conv_3d(Operation& op) {
  const Shape wanted = integer_list(*op.stored(0), "the output's shape").value_or(Shape());
  require(wanted.size() == 5, "the output's shape must hold five sizes");
  require<UnsupportedError>(is_static(std::span(wanted).subspan(1, 3)),
                            "only the output's batch may be free");
  VolumeConv conv;
  conv.planar.transposed = true;
  conv.planar.output_size = {wanted[2], wanted[3]};
  conv.output_size = wanted[1];
  convolve_volume(op, conv, {.data = 2, .bias = 3, .channel_axis = 3}, {3, 4, 0, 1, 2});
}

void fully_connected(Operation& op) {
  const auto& options = op.options<schema::FullyConnectedOptions>();
  require<UnsupportedError>(options.weights_format() == 0, "shuffled weights are not supported");
  Value* matrix = real_weights(op, {});
  require(rank_of(*matrix) == 2, "the weights must be a matrix, not ", to_string(matrix->shape));
  const Reshape to_target(Reshape::Rule::exact_target);
  Value* x = op.add(to_target, {op.real(0), op.constant(Shape{-1, fixed_size(*matrix, 1), 1, 1})});
  Value* weights = op.add(Reshape(Reshape::Rule::unsqueeze, {2, 3}), {matrix});
  Value* y = op.activate(add_conv(op, Conv(), x, weights, {}), options.activation());
  if (!options.keep_num_dims()) {
    op.set_real(op.add(Reshape(Reshape::Rule::squeeze, {2, 3}), {y}));
    return;
  }
  Value* sizes = op.add(ShapeOf(), {op.stored(0)});
  Value* leading = op.add(Slice(), {sizes, op.constant(Shape{0}), op.constant(Shape{-1})});
  Value* target = op.add(Concat(0), {leading, op.constant(Shape{fixed_size(*matrix, 0)})});
  op.set_real(op.add(to_target, {y, target}));
}

void batch_matmul(Operation& op) {
  const auto& options = op.options<schema::BatchMatMulOptions>();
  Value* left = options.adj_x() ? transpose_matrices(op.builder(), op.real(0)) : op.real(0);
  Value* right = options.adj_y() ? transpose_matrices(op.builder(), op.real(1)) : op.real(1);
  op.set_real(op.add(MatMul(), {left, right}));
}

}  // namespace dwell::tflite
