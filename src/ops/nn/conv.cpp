// All of a convolution but its reference implementation, which is in conv_reference.cpp.
#include "ops/nn/conv.h"

#include "graph/tensors.h"
#include "ops/math/arithmetic.h"
#include "ops/rules.h"

namespace dwell {
namespace {

/// The size of a transposed convolution's output before its pads crop it.
int64_t uncropped_size(const Conv& conv, size_t index, int64_t size) {
  const WindowAxis& axis = conv.window.axes[index];
  return (size - 1) * axis.stride + axis.extent() + conv.output_padding[index];
}

int64_t output_size_of(const Conv& conv, size_t index, int64_t size) {
  const WindowAxis& axis = conv.window.axes[index];
  if (!conv.transposed) return window_count(axis, conv.window.padding, size);
  if (conv.output_size) return (*conv.output_size)[index];
  if (is_free(size)) return new_free_size();
  if (conv.window.padding != Padding::fixed) return size * axis.stride;
  const int64_t cropped = uncropped_size(conv, index, size) - axis.pad_begin - axis.pad_end;
  require(cropped >= 0, "the pads crop more than the whole output");
  return cropped;
}

void check_attributes(const Conv& conv) {
  check_window(conv.window, /*allow_negative_pads=*/conv.transposed);
  require(conv.groups >= 1, "there must be at least one group, not ", conv.groups);
  for (const int64_t extra : conv.output_padding) {
    require(extra >= 0 && extra <= kLargestSize, "the output padding cannot be ", extra);
    require(conv.transposed || (extra == 0 && !conv.output_size),
            "only a transposed convolution takes an output size or output padding");
  }
  const bool is_pointwise =
      conv.window.axes == WindowAxes{} && conv.groups == 1 && !conv.transposed;
  require(conv.pieces.empty() || is_pointwise, "only a plain 1x1 convolution takes pieces");
}

void check_types(const Conv& conv, const Node& node) {
  const Value& weights = *node.input(Conv::kWeights);
  check_type(*node.input(0), {DType::f32, DType::u8}, "the input");
  const bool quantized = node.input(0)->dtype == DType::u8;
  if (const Value* bias = node.input(Conv::kBias)) {
    check_type(*bias, {quantized ? DType::i32 : DType::f32}, "the bias");
  }
  require(!conv.dequantizes || quantized, "only an 8-bit convolution can dequantize");
  require(!conv.output_quantization || conv.dequantizes,
          "only a convolution that dequantizes can quantize again");
  if (!quantized) {
    check_type(weights, {DType::f32}, "the weights of a float32 convolution");
    return;
  }
  check_type(weights, {DType::i8, DType::u8}, "the weights of an 8-bit convolution");
  require(conv.dequantizes || conv.epilogue.empty() ||
              (conv.epilogue.size() == 1 && conv.epilogue[0].function == Function::clamp),
          "the epilogue of an 8-bit convolution can only be one clamp");
}

/// The shape of x with the pieces joined to it.
Shape joined_shape(const Conv& conv, const Node& node) {
  Shape shape = shape_of_rank(*node.input(0), 4, "the input");
  for (const int index : conv.pieces) {
    require(index >= 0 && node.input(index) != nullptr, "piece ", index,
            " is not among the inputs");
    check_type(*node.input(index), {node.input(0)->dtype}, "a piece of this input");
    const Shape piece = shape_of_rank(*node.input(index), 4, "a piece");
    for (const int axis : {0, 2, 3}) {
      if (!may_equal(piece[axis], shape[axis])) {
        fail("a piece of ", to_string(piece), " does not continue ", to_string(shape));
      }
      if (is_free(shape[axis]) && !is_free(piece[axis])) shape[axis] = piece[axis];
    }
    shape[1] = is_free(shape[1]) || is_free(piece[1]) ? new_free_size() : shape[1] + piece[1];
  }
  return shape;
}

void check_weights(const Conv& conv, const Shape& weights, int64_t channels) {
  const bool divides = (is_free(channels) || channels % conv.groups == 0) &&
                       (is_free(weights[0]) || weights[0] % conv.groups == 0);
  if (!divides || !(is_free(channels) || may_equal(channels / conv.groups, weights[1]))) {
    fail("weights of ", to_string(weights), " with groups=", conv.groups, " do not fit ",
         is_free(channels) ? "the" : std::to_string(channels), " input channels");
  }
  const auto& [rows, columns] = conv.window.axes;
  if (!may_equal(weights[2], rows.size) || !may_equal(weights[3], columns.size)) {
    fail("weights of ", to_string(weights), " do not fit the window ", to_string(conv.window));
  }
}

/// An operand may not enlarge the output, so its static sizes settle the output's free ones.
void fit_operand(const Value& operand, bool zero_extended, Shape& output) {
  check_type(operand, {DType::f32}, "an operand of the epilogue");
  require(operand.shape.size() <= output.size(), "an operand of the epilogue has too many axes");
  require(!zero_extended || (operand.rank() == 4 && operand.shape[1] <= output[1]),
          "an operand that zeros extend must be an image with no more channels than the output");
  for (size_t axis = 0; axis < operand.shape.size(); ++axis) {
    const int64_t size = operand.shape[axis];
    if (size == 1 || is_free(size) || (zero_extended && axis == 1)) continue;
    int64_t& wanted = output[output.size() - operand.shape.size() + axis];
    if (!may_equal(size, wanted)) {
      fail("an operand of ", to_string(operand.shape), " does not broadcast to ",
           to_string(output));
    }
    wanted = size;
  }
}

}  // namespace

std::string Conv::describe() const {
  std::string result = to_string(window);
  if (transposed) result += " transposed";
  if (output_padding != std::array<int64_t, 2>{}) {
    result += " output_padding=" + to_string(output_padding);
  }
  if (output_size) result += " output_size=" + to_string(*output_size);
  if (groups != 1) result += text(" groups=", groups);
  if (!pieces.empty()) result += " pieces=" + to_string(Shape(pieces.begin(), pieces.end()));
  if (dequantizes) result += " dequantizes";
  if (exact) result += " exact";
  if (!zero_points.empty()) result += " zero_points";
  if (!epilogue.empty()) result += " then " + to_string(epilogue);
  return result;
}

void Conv::infer(const Node& node) const {
  check_inputs(node, 2, node.inputs.size());
  check_attributes(*this);
  check_types(*this, node);
  check_operands(epilogue, node);
  const Shape x = joined_shape(*this, node);
  const Shape weights = shape_of_rank(*node.input(kWeights), 4, "the weights");
  check_weights(*this, weights, x[1]);
  require(zero_points.empty() || (std::ssize(zero_points) == groups && weights[0] == groups &&
                                  weights[1] == 1 && !transposed),
          "only a depthwise convolution has a zero point for each channel");
  if (const Value* bias = node.input(kBias)) {
    const int64_t count = shape_of_rank(*bias, 1, "the bias")[0];
    require(may_equal(count, weights[0]), "the bias has ", count, " elements for ", weights[0],
            " output channels");
  }
  Shape shape = {x[0], weights[0], output_size_of(*this, 0, x[2]), output_size_of(*this, 1, x[3])};
  for (const Instruction& step : epilogue) {
    if (is_binary(step.function)) fit_operand(*node.input(step.operand), step.zero_extended, shape);
  }
  set_output(node, dequantizes && !output_quantization ? DType::f32 : node.input(0)->dtype,
             std::move(shape));
  MemoryLimit::check_work(work(node));
}

double Conv::work(const Node& node) const {
  // Each weight meets each output pixel once, or each input pixel when transposed.
  Shape pixels = shape_of_rank(transposed ? *node.input(0) : *node.output(), 4, "the image");
  pixels[1] = 1;
  return static_cast<double>(spanned_elements(pixels)) *
         static_cast<double>(spanned_elements(node.input(kWeights)->shape));
}

WindowAxes Conv::resolve(const Node& node) const {
  const Shape& x = node.input(0)->shape;
  if (!transposed) return resolve_pads(window, x);
  WindowAxes axes = window.axes;
  if (window.padding == Padding::fixed && !output_size) return axes;
  for (size_t index = 0; index < axes.size(); ++index) {
    const int64_t size = x[2 + index];
    const int64_t total = uncropped_size(*this, index, size) - output_size_of(*this, index, size);
    axes[index] = with_total_pad(axes[index], total, window.padding);
  }
  return axes;
}

float requantization_scale(const Node& conv, int64_t channel) {
  const auto& weights = conv.input(Conv::kWeights)->quantization;
  if (!weights) fail("the weights of an 8-bit convolution have no scale");
  const float weight_scale = weights->scales.at(weights->scales.size() == 1 ? 0 : channel);
  const float product = per_tensor(*conv.input(0)).scale * weight_scale;
  return conv.as<Conv>()->dequantizes ? product : product / per_tensor(*conv.output()).scale;
}

int32_t input_zero_point(const Node& conv, int64_t channel) {
  const std::vector<int32_t>& own = conv.as<Conv>()->zero_points;
  return own.empty() ? per_tensor(*conv.input(0)).zero_point : own[channel];
}

bool has_small_sums(const Node& conv) {
  // A transformed weight is at most 144 times the largest, and a result 576 = 9 * 2^6 times its
  // sum.
  constexpr int64_t kLargestWeight = INT16_MAX / 144;
  constexpr int64_t kLargestSum = (int64_t{1} << 25) - 1;
  const Value& stored = *conv.input(Conv::kWeights);
  if (!stored.constant || !stored.quantization) return false;
  const std::vector<int16_t> weights = to_vector<int16_t>(*stored.constant);
  const std::vector<int32_t>& zero_points = stored.quantization->zero_points;
  const int64_t below = per_tensor(*conv.input(0)).zero_point;
  const int64_t above = UINT8_MAX - below;
  auto next = weights.begin();
  for (int64_t filter = 0; filter < stored.shape[0]; ++filter) {
    const int32_t zero_point = zero_points[zero_points.size() > 1 ? filter : 0];
    int64_t positive = 0;
    int64_t negative = 0;
    int32_t largest = 0;
    for (const auto end = next + (std::ssize(weights) / stored.shape[0]); next != end; ++next) {
      const int32_t weight = *next - zero_point;
      positive += std::max(weight, 0);
      negative += std::max(-weight, 0);
      largest = std::max(largest, std::abs(weight));
    }
    const int64_t most =
        std::max((positive * above) + (negative * below), (positive * below) + (negative * above));
    if (largest > kLargestWeight || most > kLargestSum) return false;
  }
  return true;
}

}  // namespace dwell
