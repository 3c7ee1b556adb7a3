#include "cpu/conv/epilogue.h"

#include <algorithm>
#include <cmath>

#include "cpu/kernels/program.h"
#include "ops/nn/conv.h"

namespace dwell::cpu {
namespace {

bool is_residual(const Instruction& instruction, const Node& conv) {
  if (instruction.function != Function::add) return false;
  const Value& operand = *conv.inputs[instruction.operand];
  return instruction.zero_extended || operand.shape == conv.output()->shape;
}

bool is_constant_per_channel(const Value& operand) {
  if (!operand.constant) return false;
  const auto size = static_cast<int64_t>(operand.constant->size());
  return size == 1 || (operand.rank() >= 3 && operand.shape[operand.rank() - 3] == size);
}

Activation activation_of(const Instruction& instruction, const Node& conv) {
  switch (instruction.function) {
    case Function::clamp:
      return instruction.beta == INFINITY ? Activation::relu : Activation::clamp;
    case Function::hard_swish: return Activation::hard_swish;
    case Function::leaky_relu: return Activation::prelu;
    case Function::prelu:
      return !instruction.swapped && is_constant_per_channel(*conv.inputs[instruction.operand])
                 ? Activation::prelu
                 : Activation::none;
    default: return Activation::none;
  }
}

/// One per channel, and room for a last whole vector.
std::vector<float> slopes_of(const Instruction& activator, const Node& conv) {
  constexpr int64_t kWidestVector = 16;
  std::vector<float> slopes(conv.output()->shape[1] + kWidestVector, activator.alpha);
  if (activator.function == Function::prelu) {
    const auto given = conv.inputs[activator.operand]->constant->elements<float>();
    std::ranges::fill(slopes, given[0]);
    std::ranges::copy(given, slopes.begin());
  }
  return slopes;
}

int32_t repeated_byte(float stored) {
  return static_cast<int32_t>(static_cast<uint32_t>(std::clamp(stored, 0.F, 255.F)) * 0x01010101U);
}

}  // namespace

EpilogueParts::EpilogueParts(const Node& conv) {
  const Program& program = conv.as<Conv>()->epilogue;
  auto next = program.begin();
  if (next != program.end() && is_residual(*next, conv)) residual = next++->operand;
  if (next != program.end()) activation = activation_of(*next, conv);
  if (activation != Activation::none) activator = *next++;
  rest.assign(next, program.end());
}

Epilogue::Epilogue(const Call& call, Context& context) : width_(call.outputs[0].shape[3]) {
  const Node& conv = *call.node;
  const EpilogueParts parts(conv);
  residual_ = parts.residual;
  settings_.activation = parts.activation;
  settings_.low = parts.activator.alpha;
  settings_.high = parts.activator.beta;
  if (residual_ >= 0)
    settings_.residual_channels = static_cast<int>(conv.inputs[residual_]->shape[1]);
  if (parts.activation == Activation::prelu) slopes_ = slopes_of(parts.activator, conv);
  if (!parts.rest.empty()) rest_ = make_epilogue_stage(parts.rest, call, context);
  settings_.dequantizes = conv.as<Conv>()->dequantizes;
  if (conv.output()->dtype == DType::f32) return;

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
  if (!slopes_.empty()) finish.slopes = &slopes_[channels.begin];
  return finish;
}

int64_t Epilogue::run_end(std::span<const Rows> inputs, const Rows& output, Interval rows) const {
  rows.end = output.run_end(rows, width_);
  return residual_ < 0 ? rows.end : inputs[residual_].run_end(rows, width_);
}

}  // namespace dwell::cpu
