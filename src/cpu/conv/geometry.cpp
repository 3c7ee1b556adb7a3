#include "cpu/conv/geometry.h"

#include <algorithm>
#include <numeric>

namespace dwell::cpu {
namespace {

int64_t floor_div(int64_t a, int64_t b) { return (a / b) - (a % b < 0 ? 1 : 0); }

}  // namespace

std::vector<Phase> ConvAxis::phases() const {
  if (!transposed) {
    Phase phase{.count = output_size,
                .input_step = window.stride,
                .offset = -window.pad_begin,
                .dilation = window.dilation};
    phase.taps.resize(window.size);
    std::iota(phase.taps.begin(), phase.taps.end(), 0);
    return {phase};
  }
  std::vector<Phase> result;
  for (int64_t first = 0; first < std::min(window.stride, output_size); ++first) {
    Phase& phase = result.emplace_back(
        Phase{.first = first,
              .count = ceil_div(output_size - first, window.stride),
              .output_step = window.stride,
              .dilation = window.dilation / std::gcd(window.dilation, window.stride)});
    for (int64_t tap = window.size - 1; tap >= 0; --tap) {
      const int64_t distance = first + window.pad_begin - (tap * window.dilation);
      if (distance % window.stride != 0) continue;
      if (phase.taps.empty()) phase.offset = distance / window.stride;
      phase.taps.push_back(tap);
    }
  }
  return result;
}

Interval ConvAxis::span(Interval outputs) const {
  const int64_t last = outputs.end - 1;
  if (!transposed) {
    return {(outputs.begin * window.stride) - window.pad_begin,
            (last * window.stride) - window.pad_begin + window.extent()};
  }
  return {floor_div(outputs.begin + window.pad_begin - window.extent(), window.stride) + 1,
          floor_div(last + window.pad_begin, window.stride) + 1};
}

std::vector<Interval> ConvAxis::reach() const {
  if (is_pointwise()) return {};
  std::vector<Interval> result(output_size);
  for (int64_t index = 0; index < output_size; ++index) {
    const Interval inputs = span({index, index + 1});
    result[index] = {std::clamp<int64_t>(inputs.begin, 0, input_size),
                     std::clamp<int64_t>(inputs.end, 0, input_size)};
  }
  return result;
}

std::vector<uint32_t> ConvAxis::taps_inside() const {
  std::vector<uint32_t> result(output_size);
  for (int64_t index = 0; index < output_size; ++index) {
    for (int64_t tap = 0; tap < window.size; ++tap) {
      const int64_t source = (index * window.stride) - window.pad_begin + (tap * window.dilation);
      if (source >= 0 && source < input_size) result[index] |= 1U << tap;
    }
  }
  return result;
}

ConvGeometry::ConvGeometry(const Node& conv) {
  const Conv& op = *conv.as<Conv>();
  const WindowAxes axes = op.resolve(conv);
  const Shape& input = conv.inputs[0]->shape;
  const Shape& output = conv.output()->shape;
  rows = {axes[0], op.transposed, input[2], output[2]};
  columns = {axes[1], op.transposed, input[3], output[3]};
  images = output[0];
  groups = op.groups;
  inputs = conv.inputs[Conv::kWeights]->shape[1];
  outputs = output[1] / groups;
}

double ConvGeometry::taps_per_output() const {
  const auto taps = static_cast<double>(rows.window.size * columns.window.size);
  if (!rows.transposed) return taps;
  return taps / static_cast<double>(rows.window.stride * columns.window.stride);
}

}  // namespace dwell::cpu
