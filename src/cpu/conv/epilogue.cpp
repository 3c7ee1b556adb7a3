#include "cpu/conv/epilogue.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "cpu/kernels/program.h"
#include "cpu/storage.h"
#include "ops/nn/conv.h"

namespace dwell::cpu {
namespace {

bool is_residual(const Instruction& instruction, const Node& conv) {
  if (instruction.function != Function::add) return false;
  const Value& operand = *conv.inputs[instruction.operand];
  return operand.dtype == DType::f32 &&
         (instruction.zero_extended || operand.shape == conv.output()->shape);
}

bool is_constant_per_channel(const Value& operand) {
  if (!operand.constant) return false;
  const auto size = static_cast<int64_t>(operand.constant->size());
  return size == 1 || (operand.rank() >= 3 && operand.shape[operand.rank() - 3] == size);
}

Activation activation_of(const Instruction& instruction, const Node& conv, bool takes_any) {
  switch (instruction.function) {
    case Function::clamp:
      return instruction.beta == INFINITY ? Activation::relu : Activation::clamp;
    case Function::hard_swish: return Activation::hard_swish;
    case Function::silu: return takes_any ? Activation::silu : Activation::none;
    case Function::gelu: return takes_any ? Activation::gelu : Activation::none;
    case Function::leaky_relu: return Activation::prelu;
    case Function::prelu:
      return !instruction.swapped && is_constant_per_channel(*conv.inputs[instruction.operand])
                 ? Activation::prelu
                 : Activation::none;
    default: return Activation::none;
  }
}

/// The constant input, or else `otherwise`, for each channel, and room for a last whole block.
std::vector<float> per_channel(const Node& conv, int input, float otherwise, int64_t copies) {
  constexpr int64_t kWidestBlock = 64;
  std::vector<float> all((conv.output()->shape[1] * copies) + kWidestBlock, otherwise);
  if (input >= 0) {
    const auto given = conv.inputs[input]->constant->elements<float>();
    for (size_t index = 0; index < all.size(); ++index) all[index] = given[index % given.size()];
  }
  return all;
}

int32_t repeated_byte(float stored) {
  return static_cast<int32_t>(static_cast<uint32_t>(std::clamp(stored, 0.F, 255.F)) * 0x01010101U);
}

}  // namespace

EpilogueParts::EpilogueParts(const Node& conv, bool stores_bfloat16) {
  const Conv& op = *conv.as<Conv>();
  std::span<const Instruction> steps = op.epilogue;
  const auto take = [&] { return std::exchange(steps, steps.subspan(1))[0]; };
  const auto is_per_channel = [&](size_t index, Function function) {
    return op.dequantizes && index < steps.size() && steps[index].function == function &&
           !steps[index].swapped && !steps[index].zero_extended &&
           is_constant_per_channel(*conv.inputs[steps[index].operand]);
  };
  if (is_per_channel(0, Function::add)) shift = take().operand;
  // Behind an 8-bit sum, only the routines for one group add it, and ahead of any shift.
  const bool takes_residual = !op.dequantizes || (op.groups == 1 && shift < 0);
  if (takes_residual && !steps.empty() && is_residual(steps[0], conv)) residual = take().operand;
  if (!steps.empty()) activation = activation_of(steps[0], conv, op.dequantizes || stores_bfloat16);
  if (activation != Activation::none) activator = take();
  if (is_per_channel(0, Function::mul) || is_per_channel(0, Function::div)) {
    scaler = take();
    if (is_per_channel(1, Function::add) && steps[0].function == Function::round) {
      take();
      zero_points = take().operand;
    }
  } else if (op.output_quantization && steps.size() == 1 && steps[0].function == Function::affine &&
             steps[0].beta == 0) {
    scaler = take();
  }
  rest.assign(steps.begin(), steps.end());
}

Epilogue::Epilogue(const Call& call, Context& context, int64_t copies)
    : width_(call.outputs[0].shape[3]) {
  const Node& conv = *call.node;
  settings_.output_is_bfloat16 = call.outputs[0].dtype == kBfloat16;
  const EpilogueParts parts(conv, settings_.output_is_bfloat16);
  residual_ = parts.residual;
  settings_.residual_is_bfloat16 = residual_ >= 0 && call.inputs[residual_].dtype == kBfloat16;
  settings_.reproducible = conv.reproducible;
  settings_.activation = parts.activation;
  settings_.low = parts.activator.alpha;
  settings_.high = parts.activator.beta;
  if (residual_ >= 0)
    settings_.residual_channels = static_cast<int>(conv.inputs[residual_]->shape[1]);
  if (parts.activation == Activation::prelu) {
    const Instruction& step = parts.activator;
    slopes_ = per_channel(conv, is_binary(step.function) ? step.operand : -1, step.alpha, copies);
  }
  if (!parts.rest.empty()) rest_ = make_epilogue_stage(parts.rest, call, context);
  const Conv& op = *conv.as<Conv>();
  settings_.dequantizes = op.dequantizes;
  if (parts.shift >= 0) shifts_ = per_channel(conv, parts.shift, 0, copies);
  if (parts.scaler) {
    channel_scales_ = per_channel(conv, parts.scaler->operand, parts.scaler->alpha, copies);
    settings_.divides_channels = parts.scaler->function == Function::div;
  }
  if (parts.zero_points >= 0)
    channel_zero_points_ = per_channel(conv, parts.zero_points, 0, copies);
  if (conv.output()->dtype == DType::f32) return;

  if (op.output_quantization) {
    // Dividing is slow, and only rounds ties better.
    const float scale = op.output_quantization->scales[0];
    if (op.divides) settings_.divisor = scale;
    factors_ = per_channel(conv, -1, op.divides ? 1 : 1 / scale, copies);
    offsets_.assign(factors_.size(), op.output_quantization->zero_points[0]);
    if (scale == 1) merge_channel_ranges();
    return;
  }
  settings_.zero_point = conv.output()->quantization->zero_points[0];
  if (parts.activation != Activation::none) settings_.activation = Activation::clamp;
  settings_.low_bytes = repeated_byte(settings_.low);
  settings_.high_bytes = repeated_byte(settings_.high);
  for (int64_t channel = 0; channel < conv.output()->shape[1]; ++channel) {
    settings_.may_overflow |= requantization_scale(conv, channel) > kLargestSafeScale;
  }
}

void Epilogue::merge_channel_ranges() {
  const auto is_byte = [](float x) { return x == std::clamp(std::rint(x), 0.F, 255.F); };
  if (channel_scales_.empty() || settings_.divides_channels ||
      !std::ranges::all_of(channel_zero_points_, is_byte)) {
    return;
  }
  factors_ = std::exchange(channel_scales_, {});
  for (size_t channel = 0; const float zero_point : std::exchange(channel_zero_points_, {})) {
    offsets_[channel++] += static_cast<int32_t>(zero_point);
  }
}

Finish Epilogue::finish(std::span<const Rows> inputs, const Rows& output, int64_t y, int64_t x,
                        int64_t step, Interval channels) const {
  Finish finish = settings_;
  finish.output = output.at(y, channels.begin) + (x * output.pixel_pitch);
  finish.output_pitch = step * output.pixel_pitch;
  finish.channels = static_cast<int>(channels.size());
  finish.residual_channels =
      std::min(finish.channels, finish.residual_channels - static_cast<int>(channels.begin));
  if (finish.residual_channels > 0) {
    const Rows& residual = inputs[residual_];
    finish.residual = residual.at(y, channels.begin) + (x * residual.pixel_pitch);
    finish.residual_pitch = step * residual.pixel_pitch;
  }
  const auto from_first = [&](const auto& all) {
    return all.empty() ? nullptr : all.data() + channels.begin;
  };
  finish.slopes = from_first(slopes_);
  if (!finish.dequantizes) return finish;
  finish.shifts = from_first(shifts_);
  finish.factors = from_first(factors_);
  finish.offsets = from_first(offsets_);
  finish.channel_scales = from_first(channel_scales_);
  finish.channel_zero_points = from_first(channel_zero_points_);
  return finish;
}

int64_t Epilogue::run_end(std::span<const Rows> inputs, const Rows& output, Interval rows) const {
  rows.end = output.run_end(rows, width_);
  return residual_ < 0 ? rows.end : inputs[residual_].run_end(rows, width_);
}

}  // namespace dwell::cpu
