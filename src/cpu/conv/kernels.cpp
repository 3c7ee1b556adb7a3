#include "cpu/conv/kernels.h"

#include <algorithm>
#include <cstdlib>

#include "cpu/conv/epilogue.h"
#include "platform/cpu_features.h"

namespace dwell::cpu {
namespace {

std::vector<Layout> layouts_for(Target target, DType dtype) {
  if (dtype != DType::f32) return {Layout::channels_last};
  if (facts_of(target).lanes > 8) return {Layout::channels_last, Layout::blocked16};
  return {Layout::channels_last, Layout::blocked8, Layout::blocked16};
}

bool is_operand(const Program& program, int input) {
  return std::ranges::count(program, input, &Instruction::operand) > 0;
}

/// At least the elements of an input image with its padding.
double padded_size(const Node& node) {
  const Shape& shape = node.inputs[0]->shape;
  auto size = static_cast<double>(shape[1]);
  for (size_t index = 2; const WindowAxis& axis : node.as<Conv>()->window.axes) {
    size *= static_cast<double>(shape[index++] + axis.extent() - 1 + std::abs(axis.pad_begin) +
                                std::abs(axis.pad_end));
  }
  return size;
}

}  // namespace

ConvKernel::ConvKernel(std::string_view family, Target target, DType dtype)
    : StageKernel(kernel_name(family, target), layouts_for(target, dtype)),
      target_(target),
      dtype_(dtype) {}

std::optional<std::string> ConvKernel::refusal(const Request& request) const {
  const Node& node = request.node;
  if (node.as<Conv>() == nullptr || node.inputs[0]->dtype != dtype_ || !serves(request)) {
    return kOtherOperator;
  }
  const Value* bias = node.input(Conv::kBias);
  if (!node.inputs[Conv::kWeights]->constant || (bias != nullptr && !bias->constant)) {
    return "the weights or the bias are not constant";
  }
  if (node.as<Conv>()->output_quantization && !EpilogueParts(node).rest.empty()) {
    return "its epilogue does not fit between a sum and its rounding";
  }
  // A long sum is cut into stretches according to how its inputs lie.
  if (node.reproducible && request.layout != Layout::channels_last) return kOtherBits;
  // Routines count channels and columns in 32 bits.
  constexpr int64_t kLargestImage = int64_t{1} << 30;
  for (const Value* image : {node.inputs[0], node.output()}) {
    const int64_t size = element_count(std::span(image->shape).subspan(1));
    if (size == 0 || size > kLargestImage) return "an image is empty or too large";
  }
  if (padded_size(node) > kLargestImage ||
      element_count(node.inputs[Conv::kWeights]->shape) > kLargestImage) {
    return "the filter or its padding is too large";
  }
  return shape_refusal(request);
}

Access ConvKernel::reads(const Request& request, int input) const {
  if (input == Conv::kWeights || input == Conv::kBias) return Access::none;
  const Node& node = request.node;
  const bool is_image = node.inputs[input]->rank() == 4;
  return is_image ? Access::pitched : Access::strided;
}

bool ConvKernel::may_overwrite(const Request& request, int input) const {
  const EpilogueParts parts(request.node);
  const std::vector<int>& pieces = request.node.as<Conv>()->pieces;
  return input > 0 && input == parts.residual && !is_operand(parts.rest, input) &&
         std::ranges::count(pieces, input) == 0;
}

bool ConvKernel::takes_bfloat16(const Call& call, int input) const {
  const int lanes = facts_of(target_).lanes;
  if (dtype_ != DType::f32 || !finishes_bfloat16(target_, lanes) ||
      (lanes == 16 && !has_cpu_feature("avx512bf16"))) {
    return false;
  }
  const Conv& op = *call.node->as<Conv>();
  const EpilogueParts parts(*call.node, /*stores_bfloat16=*/input == kOutput);
  // The rest of an epilogue runs on the stored output.
  if (input == kOutput) return parts.rest.empty();
  if (input == 0 || std::ranges::count(op.pieces, input) > 0) {
    // A step is two channels.
    return lowers_precision() && call.inputs[input].shape[1] % 2 == 0;
  }
  return input == parts.residual && !is_operand(parts.rest, input);
}

double ConvKernel::pixel_cost(const Request& request, double instructions) const {
  const Shape& shape = request.node.output()->shape;
  const TargetFacts& target = facts_of(target_);
  const auto steps = static_cast<double>(request.node.as<Conv>()->epilogue.size());
  constexpr double kDequantizedStep = 3;
  const bool dequantizes = request.node.as<Conv>()->dequantizes;
  const double finishing =
      dtype_ == DType::f32 ? 1 + steps : 2.5 + (dequantizes ? kDequantizedStep * steps : 0);
  instructions += finishing * static_cast<double>(ceil_div(shape[1], target.lanes));
  // A blocked tensor is made one block at a time, so the input is read once for each.
  const double layout = request.layout == Layout::channels_last ? 1 : 1.25;
  return instructions * target.cycles * layout *
         static_cast<double>(shape[0] * shape[2] * shape[3]);
}

Footprint ConvKernel::conv_footprint(const Call& call) {
  const ConvGeometry geometry(*call.node);
  const Tensor& weights = *call.node->inputs[Conv::kWeights]->constant;
  return {.reach = geometry.rows.reach(),
          .weight_bytes = static_cast<int64_t>(weights.byte_size())};
}

}  // namespace dwell::cpu
