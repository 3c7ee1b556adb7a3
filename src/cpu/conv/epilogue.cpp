#include "cpu/conv/epilogue.h"

#include <algorithm>
#include <cmath>

#include "cpu/kernels/program.h"
#include "ops/nn/conv.h"

namespace dwell::cpu {
namespace {

bool is_residual(const Instruction& instruction, const Node& conv) {
  const Value& operand = *conv.inputs[instruction.operand];
  return instruction.zero_extended || operand.shape == conv.output()->shape;
}

bool is_constant_per_channel(const Value& operand) {
  if (!operand.constant) return false;
  const auto size = static_cast<int64_t>(operand.constant->size());
  return size == 1 || (operand.rank() >= 3 && operand.shape[operand.rank() - 3] == size);
}

Activation activation_of(const Instruction& instruction, const Node& conv) {
  const bool dequantizes = conv.as<Conv>()->dequantizes;
  switch (instruction.function) {
    case Function::clamp:
      return instruction.beta == INFINITY ? Activation::relu : Activation::clamp;
    case Function::hard_swish: return Activation::hard_swish;
    case Function::silu: return dequantizes ? Activation::silu : Activation::none;
    case Function::gelu: return dequantizes ? Activation::gelu : Activation::none;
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

EpilogueParts::EpilogueParts(const Node& conv) {
  const Program& program = conv.as<Conv>()->epilogue;
  auto next = program.begin();
  if (next != program.end() && next->function == Function::add) {
    if (!conv.as<Conv>()->dequantizes) {
      if (is_residual(*next, conv)) residual = next++->operand;
    } else if (is_constant_per_channel(*conv.inputs[next->operand]) && !next->zero_extended) {
      shift = next++->operand;
    }
  }
  if (next != program.end()) activation = activation_of(*next, conv);
  if (activation != Activation::none) activator = *next++;
  rest.assign(next, program.end());
}

Epilogue::Epilogue(const Call& call, Context& context, int64_t copies)
    : width_(call.outputs[0].shape[3]) {
  const Node& conv = *call.node;
  const EpilogueParts parts(conv);
  residual_ = parts.residual;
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
  // Adding -0 changes nothing.
  if (op.dequantizes) shifts_ = per_channel(conv, parts.shift, -0.F, copies);
  if (conv.output()->dtype == DType::f32) return;

  if (op.output_quantization) {
    settings_.quantizes = true;
    settings_.zero_point = op.output_quantization->zero_points[0];
    // Dividing is slow, and only rounds ties better. An approximate function leaves none.
    const float scale = op.output_quantization->scales[0];
    if (op.divides && is_exact(parts.activator.function)) {
      settings_.divisor = scale;
    } else {
      settings_.factor = 1 / scale;
    }
    return;
  }
  settings_.zero_point = conv.output()->quantization->zero_points[0];
  if (parts.activation != Activation::none) settings_.activation = Activation::clamp;
  settings_.low_bytes = repeated_byte(settings_.low);
  settings_.high_bytes = repeated_byte(settings_.high);
  for (int64_t channel = 0; channel < conv.output()->shape[1]; ++channel) {
    settings_.may_overflow |= requantization_scale(conv, channel) > 0.5F;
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
  if (!shifts_.empty()) finish.shifts = &shifts_[channels.begin];
  if (!slopes_.empty()) finish.slopes = &slopes_[channels.begin];
  return finish;
}

int64_t Epilogue::run_end(std::span<const Rows> inputs, const Rows& output, Interval rows) const {
  rows.end = output.run_end(rows, width_);
  return residual_ < 0 ? rows.end : inputs[residual_].run_end(rows, width_);
}

}  // namespace dwell::cpu
