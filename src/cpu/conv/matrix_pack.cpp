#include "cpu/conv/matrix_pack.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "cpu/conv/filter.h"
#include "graph/weights.h"

namespace dwell::cpu {
namespace {

/// Rounds half to even, as simd/bfloat16.h does.
uint16_t to_bfloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (std::isnan(value)) return static_cast<uint16_t>((bits >> 16) | 0x40);
  return static_cast<uint16_t>((bits + 0x7fff + ((bits >> 16) & 1)) >> 16);
}

/// One output channel's place in a strip.
struct Lane {
  std::byte* strip;
  int64_t index;
  int64_t lanes;
  /// A step holds each lane's first value and then each one's second, not pair after pair.
  bool splits_pairs;

  template <class T>
  void set_header(int vector, T value) const {
    std::memcpy(strip + (((vector * lanes) + index) * 4), &value, 4);
  }

  template <class T, int kDepth, class Weight>
  void set_steps(int header_vectors, std::span<const int32_t> order, Weight weight) const {
    T* to = reinterpret_cast<T*>(strip + (header_vectors * lanes * 4)) +
            (splits_pairs ? index : index * kDepth);
    const int64_t pitch = splits_pairs ? lanes : 1;
    const int64_t step = lanes * kDepth;
    for (const int32_t* from = order.data(); from != order.data() + order.size(); to += step) {
      for (int slot = 0; slot < kDepth; ++slot, ++from)
        to[slot * pitch] = *from < 0 ? T{} : static_cast<T>(weight(*from));
    }
  }
};

void pack_bytes(const Lane& lane, const Filter& filter, int64_t channel, const TargetFacts& target,
                std::span<const int32_t> order, std::vector<int16_t>& centered) {
  filter.read_centered(channel, centered);
  const bool is_wide = target.byte_product == ByteProduct::pairs;
  const int32_t shift = is_wide ? 0 : filter.shift_to_bytes(channel);
  int64_t sum = 0;
  int64_t count = 0;
  const auto weight = [&, all = centered.data()](int32_t index) {
    sum += all[index];
    ++count;
    return all[index] - shift;
  };
  if (is_wide) {
    lane.set_steps<int16_t, 2>(3, order, weight);
  } else if (target.dot_depth() == 4) {
    lane.set_steps<int8_t, 4>(3, order, weight);
  } else {
    lane.set_steps<int8_t, 2>(3, order, weight);
  }
  lane.set_header(
      0, filter.integer_bias(channel, sum, target.input_offset() * (sum - (count * shift))));
  lane.set_header(1, filter.scale(channel));
  lane.set_header(2, shift);
}

/// The inverse of `pack_strips`, in float32 and 8 bits.
struct Unpacker {
  Tensor strips;
  DType dtype;
  Shape shape;
  std::vector<int32_t> weight_order;
  int64_t lanes;
  int64_t depth;
  bool splits_pairs;
  /// Of weights that are packed in 16 bits without them.
  std::vector<int32_t> zero_points;

  Tensor operator()() const {
    Tensor weights(dtype, shape);
    if (dtype == DType::f32) {
      unpack<uint32_t>(weights.elements<uint32_t>(), 1, std::array{0});
    } else if (!zero_points.empty()) {
      unpack<int16_t>(weights.elements<uint8_t>(), 3, zero_points);
    } else {
      unpack<uint8_t>(weights.elements<uint8_t>(), 3, std::array{dtype == DType::u8 ? 128 : 0});
    }
    return weights;
  }

  /// `shifts` has one for all channels, or for each.
  template <class T, class Stored>
  void unpack(std::span<Stored> weights, int header_vectors,
              std::span<const int32_t> shifts) const {
    const Shape& sizes = strips.shape();
    const int64_t outputs = shape[0] / sizes[0];
    const int64_t filter_size = std::ssize(weights) / shape[0];
    for (int64_t channel = 0; channel < shape[0]; ++channel) {
      const int64_t strip = (channel / outputs * sizes[1]) + (channel % outputs / lanes);
      const int64_t lane = channel % outputs % lanes;
      const auto* from =
          reinterpret_cast<const T*>(static_cast<const std::byte*>(strips.data()) +
                                     (strip * sizes[2]) + (header_vectors * lanes * 4));
      for (auto next = weight_order.begin(); next != weight_order.end(); from += lanes * depth) {
        for (int64_t slot = 0; slot < depth; ++slot, ++next) {
          if (*next < 0) continue;
          const T packed = from[splits_pairs ? (slot * lanes) + lane : (lane * depth) + slot];
          weights[(channel * filter_size) + *next] =
              static_cast<Stored>(packed + shifts[channel % shifts.size()]);
        }
      }
    }
  }
};

}  // namespace

void make_weights_releasable(Graph& graph) {
  constexpr size_t kLeastBytes = 64 << 10;
  for (const Node& node : graph.nodes()) {
    if (node.as<Conv>() == nullptr) continue;
    Value& weights = *node.inputs[Conv::kWeights];
    const auto is_weights = [](size_t input) { return input == Conv::kWeights; };
    const auto is_conv = [](const Node* user) {
      // With a fed bias, each run packs them anew.
      const Value* bias = user->input(Conv::kBias);
      return user->as<Conv>() != nullptr && (bias == nullptr || bias->constant);
    };
    if (!weights.constant || weights.releasable || weights.is_output ||
        weights.constant->byte_size() < kLeastBytes ||
        !std::ranges::all_of(weights.users, is_conv) ||
        !std::ranges::all_of(weights.read_as, is_weights)) {
      continue;
    }
    weights.releasable = std::make_shared<ReleasableWeights>(*weights.constant);
    weights.constant = Tensor(weights.dtype, weights.shape, nullptr);
  }
}

Tensor pack_strips(const Node& conv, const MatrixFormat& format,
                   std::span<const int32_t> weight_order, Slab& slab) {
  const Filter filter(conv);
  const int64_t groups = conv.as<Conv>()->groups;
  const int64_t outputs = conv.output()->shape[1] / groups;
  const TargetFacts& target = facts_of(format.target);
  const bool splits_pairs =
      format.arithmetic == Arithmetic::int8 && target.byte_product == ByteProduct::widening;
  const int64_t lanes = format.lanes();
  const int64_t strips = ceil_div(outputs, lanes);
  const int64_t strip_bytes = format.strip_bytes(std::ssize(weight_order));
  Tensor packed = slab.allocate({groups, strips, strip_bytes});
  std::vector<int16_t> centered;
  for (int64_t channel = 0; channel < groups * outputs; ++channel) {
    const int64_t strip = (channel / outputs * strips) + (channel % outputs / lanes);
    const Lane lane{static_cast<std::byte*>(packed.data()) + (strip * strip_bytes),
                    channel % outputs % lanes, lanes, splits_pairs};
    if (lane.index == 0) std::memset(lane.strip, 0, strip_bytes);
    if (format.arithmetic == Arithmetic::int8) {
      pack_bytes(lane, filter, channel, target, weight_order, centered);
      continue;
    }
    const float* weights = filter.floats(channel);
    lane.set_header(0, filter.float_bias(channel));
    if (format.arithmetic == Arithmetic::f32) {
      lane.set_steps<float, 1>(1, weight_order, [=](int32_t index) { return weights[index]; });
    } else {
      lane.set_steps<uint16_t, 2>(1, weight_order,
                                  [=](int32_t index) { return to_bfloat16(weights[index]); });
    }
  }
  // Each phase of a transposed convolution holds only some taps.
  const Value& weights = *conv.inputs[Conv::kWeights];
  if (weights.releasable && format.arithmetic != Arithmetic::bf16 && !conv.as<Conv>()->transposed) {
    weights.releasable->release(Unpacker{
        packed,
        weights.dtype,
        weights.shape,
        {weight_order.begin(), weight_order.end()},
        lanes,
        format.depth(),
        splits_pairs,
        format.has_wide_weights() ? weights.quantization->zero_points : std::vector<int32_t>()});
  }
  return packed;
}

bool needs_pixel_sums(const Node& conv, const MatrixFormat& format) {
  const Value& weights = *conv.inputs[Conv::kWeights];
  if (weights.dtype == DType::f32 || format.has_wide_weights()) return false;
  const int32_t centre = weights.dtype == DType::u8 ? 128 : 0;
  return std::ranges::any_of(weights.quantization->zero_points,
                             [&](int32_t zero_point) { return zero_point != centre; });
}

}  // namespace dwell::cpu
