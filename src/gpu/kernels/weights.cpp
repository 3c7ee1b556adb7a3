#include "gpu/kernels/weights.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "graph/tensors.h"
#include "ops/math/cast.h"
#include "ops/math/numbers.h"
#include "ops/nn/conv.h"
#include "ops/rounding.h"
#include "ops/rules.h"

namespace dwell::gpu {
namespace {

bool is_quantized(const Node& conv) { return conv.input(0)->dtype == DType::u8; }

/// The weights, less their zero points.
class Filter {
 public:
  explicit Filter(const Node& conv) : value_(*conv.input(Conv::kWeights)) {
    if (!is_quantized(conv)) return;
    centered_ = to_vector<float>(*value_.constant);
    if (!value_.quantization) return;
    const std::vector<int32_t>& zero_points = value_.quantization->zero_points;
    const size_t run = centered_.size() / zero_points.size();
    for (auto weight = centered_.begin(); const int32_t zero_point : zero_points) {
      for (size_t index = 0; index < run; ++index) *weight++ -= static_cast<float>(zero_point);
    }
  }

  const Shape& shape() const { return value_.shape; }
  std::span<const float> of(int64_t channel) const {
    const int64_t size = shape()[1] * shape()[2] * shape()[3];
    const std::span<const float> all =
        centered_.empty() ? value_.constant->elements<float>() : centered_;
    return all.subspan(channel * size, size);
  }
  std::vector<float> copy_of(int64_t channel, bool keeps_sum) const {
    const std::span<const float> weights = of(channel);
    return keeps_sum ? rounded_with_its_sum(weights) : std::vector(weights.begin(), weights.end());
  }

 private:
  const Value& value_;
  std::vector<float> centered_;
};

/// Each term takes as much of what is left as int8 holds.
float term_of(float weight, int64_t term) {
  for (; term > 0; --term) weight -= std::clamp(weight, -128.F, 127.F);
  return std::clamp(weight, -128.F, 127.F);
}

Words to_words(const std::vector<float>& numbers, DType dtype) {
  const Tensor stored =
      cast(Tensor::borrow(DType::f32, {std::ssize(numbers)}, numbers.data()), dtype);
  Words words(stored.byte_size() / 4);
  std::memcpy(words.data(), stored.data(), stored.byte_size());
  return words;
}

DType weight_dtype(Type type) {
  if (type == Type::u8) return DType::i8;
  return type == Type::f16 ? DType::f16 : DType::f32;
}

/// The plans of a model share operators and constant data, so addresses tell nodes apart.
template <class... Form>
std::string key_of(const Node& conv, const Form&... form) {
  std::string key = text(conv.op.get());
  for (const int index : {Conv::kWeights, Conv::kBias}) {
    if (const Value* input = conv.input(index)) key += text(" ", input->constant->data());
  }
  if (is_quantized(conv)) {
    key += text(" ", padding_of(conv), " ", literal(requantization_scale(conv, 0)));
  }
  return (key + ... + text(" ", form));
}

}  // namespace

Refusal refuse_convolution(const Node& node) {
  if (node.as<Conv>() == nullptr) return kOtherOperator;
  const Value& weights = *node.input(Conv::kWeights);
  const Value* bias = node.input(Conv::kBias);
  if (!weights.constant || (bias != nullptr && !bias->constant)) {
    return "the weights are not constant";
  }
  if (element_count(node.input(0)->shape) == 0) return "the input is empty";
  if (const auto& quantization = weights.quantization; is_quantized(node) && quantization) {
    if (quantization->zero_points.size() > 1 && normalize_axis(quantization->axis, 4) != 0) {
      return "the weights are not quantized by output channel";
    }
  }
  return std::nullopt;
}

int32_t padding_of(const Node& conv) {
  return is_quantized(conv) ? per_tensor(*conv.input(0)).zero_point : 0;
}

int64_t terms_of(const Node& conv) {
  const Value& weights = *conv.input(Conv::kWeights);
  if (!is_quantized(conv)) return 1;
  const int32_t lowest = weights.dtype == DType::u8 ? 0 : -128;
  int64_t terms = 1;
  for (const int32_t zero :
       weights.quantization ? weights.quantization->zero_points : std::vector<int32_t>{0}) {
    terms = std::max({terms, ceil_div(zero - lowest, 128), ceil_div(lowest + 255 - zero, 127)});
  }
  return terms;
}

bool has_long_sums(const Node& conv, Type type) {
  const int64_t terms = element_count(std::span(conv.inputs[Conv::kWeights]->shape).subspan(1));
  return type != Type::u8 && terms > kLongestPlainSum * (type == Type::f16 ? 16 : 1);
}

std::vector<float> rounded_with_its_sum(std::span<const float> filter) {
  // About one step of float16, so that a weight that is tiny or 0 stays so.
  constexpr float kLargestShift = 0x1p-10F;
  std::vector<float> rounded(filter.size());
  std::vector<size_t> order(filter.size());
  std::iota(order.begin(), order.end(), 0);
  const auto size_of_weight = [&](size_t index) {
    return std::bit_cast<uint32_t>(std::abs(filter[index]));
  };
  // Smaller weights have finer steps, and make up for the larger ones.
  std::ranges::stable_sort(order, std::greater(), size_of_weight);
  float owed = 0;
  for (const size_t index : order) {
    const float room = kLargestShift * std::abs(filter[index]);
    rounded[index] = from_half(to_half(filter[index] + std::fmin(std::fmax(owed, -room), room)));
    if (std::isfinite(rounded[index])) owed += filter[index] - rounded[index];
  }
  return rounded;
}

Table bias_table(const Node& conv, int64_t group_pitch, int64_t groups) {
  const auto make = [=, &conv] {
    const Filter filter(conv);
    const Value* bias = conv.input(Conv::kBias);
    const int64_t each = filter.shape()[0] / groups;
    Words words(groups * group_pitch);
    for (int64_t channel = 0; channel < filter.shape()[0]; ++channel) {
      uint32_t& word = words[channel / each * group_pitch + channel % each];
      if (bias != nullptr) word = bias->constant->elements<uint32_t>()[channel];
      if (!is_quantized(conv)) continue;
      int64_t sum = 0;
      for (const float weight : filter.of(channel)) sum += static_cast<int64_t>(weight);
      word -= static_cast<uint32_t>(sum * input_zero_point(conv, channel));
    }
    return words;
  };
  return {key_of(conv, "bias", group_pitch, groups), make};
}

Table scale_table(const Node& conv, int64_t channels) {
  const auto make = [=, &conv] {
    Words words(channels);
    for (int64_t channel = 0; channel < conv.output()->shape[1]; ++channel) {
      words[channel] = std::bit_cast<uint32_t>(requantization_scale(conv, channel));
    }
    return words;
  };
  return {key_of(conv, "scales", channels), make};
}

Table panel_table(const Node& conv, Type type, const Shape& columns, int64_t panels, int64_t steps,
                  int64_t terms, const CodegenContext& context) {
  const bool keeps_sums = type == Type::f16 && context.is_sensitive;
  const auto make = [=, &conv] {
    const Filter filter(conv);
    const int64_t groups = conv.as<Conv>()->groups;
    const int64_t each = filter.shape()[0] / groups;
    const int64_t lanes = lanes_of(type);
    // Where each column lies, from the start of its channel's place in the panel.
    Shape offsets(columns.size());
    for (int64_t column = 0; column < std::ssize(columns); ++column) {
      const int64_t word = column / lanes;
      offsets[column] =
          (word / 8 * terms * 256 + word % 8 / 2 * 4 + word % 2 * 2) * lanes + column % lanes;
    }
    std::vector<float> packed(groups * panels * steps * terms * 256 * lanes);
    for (int64_t channel = 0; channel < filter.shape()[0]; ++channel) {
      const std::vector<float> weights = filter.copy_of(channel, keeps_sums);
      const int64_t row = channel % each % 32;
      const int64_t panel = channel / each * panels + channel % each / 32;
      for (int64_t term = 0; term < terms; ++term) {
        float* const place = &packed[((panel * steps * terms + term) * 256 + row % 4 / 2 * 128 +
                                      row / 4 * 16 + row % 2) *
                                     lanes];
        for (size_t column = 0; column < columns.size(); ++column) {
          if (columns[column] < 0) continue;
          const float weight = weights[columns[column]];
          place[offsets[column]] = type == Type::u8 ? term_of(weight, term) : weight;
        }
      }
    }
    return to_words(packed, weight_dtype(type));
  };
  return {
      key_of(conv, "panels", macro_of(type), keeps_sums, panels, steps, terms, to_string(columns)),
      make};
}

Table chunk_table(const Node& conv, Type type, const Shape& columns, int64_t width, int64_t chunks,
                  const CodegenContext& context) {
  const bool keeps_sums = type == Type::f16 && context.is_sensitive;
  const auto make = [=, &conv] {
    constexpr int64_t kRowUnits = 8;
    const Filter filter(conv);
    const int64_t unit = 4 * lanes_of(type);
    std::vector<float> packed(round_up(filter.shape()[0], width) * chunks * kRowUnits * unit);
    for (int64_t channel = 0; channel < filter.shape()[0]; ++channel) {
      const std::vector<float> weights = filter.copy_of(channel, keeps_sums);
      // Four lanes take turns, with two columns each.
      const int64_t row = channel % width / (4 * unit) * 4 * unit + channel % unit / 2 * 8 +
                          channel / unit % 4 * 2 + channel % 2;
      for (int64_t column = 0; column < std::ssize(columns); ++column) {
        if (columns[column] < 0) continue;
        const int64_t chunk = channel / width * chunks + column / (kRowUnits * unit);
        const int64_t place = (chunk * width + row) * kRowUnits + (column / unit ^ row) % kRowUnits;
        packed[place * unit + column % unit] = weights[columns[column]];
      }
    }
    return to_words(packed, weight_dtype(type));
  };
  return {key_of(conv, "chunks", macro_of(type), keeps_sums, width, chunks, to_string(columns)),
          make};
}

Table row_table(const Node& conv, Type type, int64_t pitch, bool as_sums) {
  const auto make = [=, &conv] {
    const Filter filter(conv);
    const int64_t depth = filter.shape()[1];
    const int64_t taps = filter.shape()[2] * filter.shape()[3];
    std::vector<float> packed((taps * depth + 1) * pitch);
    for (int64_t channel = 0; channel < filter.shape()[0]; ++channel) {
      for (int64_t index = 0; const float weight : filter.of(channel)) {
        packed[(index % taps * depth + index / taps) * pitch + channel] = weight;
        ++index;
      }
    }
    if (!as_sums) return to_words(packed, weight_dtype(type));
    return to_words(packed, type == Type::u8 ? DType::i32 : DType::f32);
  };
  return {key_of(conv, "rows", macro_of(type), pitch, as_sums), make};
}

Table band_table(const Node& conv, int64_t channels, int64_t patch_rows, int64_t terms) {
  const auto make = [=, &conv] {
    const Filter filter(conv);
    const auto [rows, columns] = conv.as<Conv>()->window.axes;
    const int64_t input_rows = (patch_rows - 1) * rows.stride + rows.size;
    const int64_t bands = ceil_div(input_rows, 4);
    std::vector<float> packed(patch_rows * bands * columns.size * terms * channels * 4);
    for (int64_t channel = 0; channel < filter.shape()[0]; ++channel) {
      for (int64_t y = 0; y < patch_rows; ++y) {
        for (int64_t tap = 0; const float weight : filter.of(channel)) {
          const int64_t row = y * rows.stride + tap / columns.size;
          const int64_t plane =
              ((y * bands + row / 4) * columns.size + tap++ % columns.size) * terms;
          const int64_t band_rows = input_rows - row / 4 * 4;
          const int64_t byte = (band_rows <= 2 ? channel * band_rows + row : row) % 4;
          for (int64_t term = 0; term < terms; ++term) {
            packed[((plane + term) * channels + channel) * 4 + byte] = term_of(weight, term);
          }
        }
      }
    }
    return to_words(packed, DType::i8);
  };
  return {key_of(conv, "bands", channels, patch_rows, terms), make};
}

}  // namespace dwell::gpu
