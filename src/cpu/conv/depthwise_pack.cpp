#include "cpu/conv/depthwise_pack.h"

#include <algorithm>
#include <cstring>

#include "cpu/conv/depthwise.h"
#include "cpu/conv/filter.h"

namespace dwell::cpu {
namespace {

Tensor zeroed_blocks(Slab& slab, int64_t blocks, int64_t bytes) {
  Tensor packed = slab.allocate({blocks, bytes});
  std::memset(packed.data(), 0, packed.byte_size());
  return packed;
}

Tensor pack_floats(const Node& conv, int64_t lanes, const Phase& rows, const Phase& columns,
                   Slab& slab) {
  const Filter filter(conv);
  const Shape& shape = conv.inputs[Conv::kWeights]->shape;
  const int64_t block_size = lanes * (1 + (rows.tap_count() * shape[1] * columns.tap_count()));
  Tensor packed = zeroed_blocks(slab, ceil_div(shape[0], lanes), block_size * 4);
  for (int64_t channel = 0; channel < shape[0]; ++channel) {
    float* to =
        static_cast<float*>(packed.data()) + (channel / lanes * block_size) + (channel % lanes);
    *to = filter.float_bias(channel);
    for (const int64_t row : rows.taps) {
      for (int64_t input = 0; input < shape[1]; ++input) {
        const float* taps = filter.floats(channel) + (((input * shape[2]) + row) * shape[3]);
        for (const int64_t column : columns.taps) *(to += lanes) = taps[column];
      }
    }
  }
  return packed;
}

/// One block of 8-bit weights, as depthwise.h lays it out.
class ByteBlock {
 public:
  /// `is_wide` says that some weight does not fit in a signed byte.
  ByteBlock(const TargetFacts& target, int64_t rows, int64_t columns, bool is_wide)
      : target_(target),
        vector_(int64_t{target.lanes} * 4),
        group_(rows_per_group(target)),
        has_signs_(is_wide && target.byte_product == ByteProduct::same_sign_dot),
        tap_bytes_(vector_ * (has_signs_ ? 8 : (group_ == 1 ? 2 : 4))),
        group_bytes_(columns * tap_bytes_),
        part_bytes_(ceil_div(rows, group_) * group_bytes_) {}

  int64_t bytes(int64_t parts) const { return header_bytes() + (parts * part_bytes_); }

  /// Each 16 channels spread over the same 16 bytes of four vectors.
  int64_t lane_of(int64_t index) const {
    return (index % 16 / 4 * vector_) + (index / 16 * 16) + (index % 4 * 4);
  }

  /// Returns what the routine's product with this weight falls short by.
  int64_t store(std::byte* block, int64_t index, int64_t row, int64_t column,
                int16_t weight) const {
    std::byte* tap = block + header_bytes() + (row / group_ * group_bytes_) + (column * tap_bytes_);
    std::byte* lane = tap + lane_of(index);
    const int64_t slot = row % group_;
    int32_t& parts = *reinterpret_cast<int32_t*>(block + (8 * vector_));
    if (group_ < 4) {
      std::memcpy(group_ == 1 ? tap + (index * 2) : lane + (slot * 2), &weight, 2);
      parts = 1;
      return 0;
    }
    if (has_signs_) {
      lane[slot] = static_cast<std::byte>(std::abs(weight));
      lane[(4 * vector_) + slot] = weight < 0 ? std::byte{255} : std::byte{0};
      parts = kMagnitudesAndSigns;
      return 255 * std::min<int64_t>(weight, 0);
    }
    for (int rest = weight, count = 0; rest != 0; parts = std::max(parts, ++count)) {
      const int part = std::clamp(rest, -128, 127);
      lane[(count * part_bytes_) + slot] = static_cast<std::byte>(part);
      rest -= part;
    }
    return target_.input_offset() * weight;
  }

 private:
  int64_t header_bytes() const { return kInt8DepthwiseHeaderVectors * vector_; }

  const TargetFacts& target_;
  int64_t vector_;
  int64_t group_;
  bool has_signs_;
  int64_t tap_bytes_;
  int64_t group_bytes_;
  int64_t part_bytes_;
};

/// The signed bytes that the largest of these channels' weights is the sum of.
int64_t parts_needed(const Filter& filter, Interval channels) {
  int64_t parts = 1;
  std::vector<int16_t> centered;
  for (int64_t channel = channels.begin; channel < channels.end; ++channel) {
    if (filter.shift_to_bytes(channel) == 0) continue;
    filter.read_centered(channel, centered);
    const auto [least, most] = std::ranges::minmax(centered);
    parts = std::max({parts, ceil_div(-least, 128), ceil_div(most, 127)});
  }
  return parts;
}

Tensor pack_bytes(const Node& conv, const TargetFacts& target, const Phase& rows,
                  const Phase& columns, int64_t copies, Slab& slab) {
  const Filter filter(conv);
  const Shape& shape = conv.inputs[Conv::kWeights]->shape;
  const int64_t vector = int64_t{target.lanes} * 4;
  const auto form_of = [&](int64_t parts) {
    return ByteBlock(target, rows.tap_count(), columns.tap_count(), parts > 1);
  };
  const int64_t most_parts = parts_needed(filter, {0, shape[0]});
  const int64_t block_bytes =
      form_of(most_parts).bytes(target.byte_product == ByteProduct::mixed_dot ? most_parts : 1);
  Tensor packed = zeroed_blocks(slab, ceil_div(shape[0], vector), block_bytes);

  std::vector<int16_t> centered;
  auto* block = static_cast<std::byte*>(packed.data());
  for (int64_t first = 0; first < shape[0]; first += vector, block += block_bytes) {
    const Interval channels = {first, std::min(first + vector, shape[0])};
    const ByteBlock form = form_of(parts_needed(filter, channels));
    for (int64_t place = 0; place < channels.size() * copies; ++place) {
      const int64_t channel = first + (place % channels.size());
      filter.read_centered(channel, centered);
      int64_t sum = 0;
      int64_t shortfall = 0;
      for (int64_t row = 0; row < rows.tap_count(); ++row) {
        for (int64_t column = 0; column < columns.tap_count(); ++column) {
          const int16_t weight = centered[(rows.taps[row] * shape[3]) + columns.taps[column]];
          shortfall += form.store(block, place, row, column, weight);
          sum += weight;
        }
      }
      std::byte* lane = block + form.lane_of(place);
      *reinterpret_cast<int32_t*>(lane) = filter.integer_bias(channel, sum, shortfall);
      *reinterpret_cast<float*>(lane + (4 * vector)) = filter.scale(channel);
    }
  }
  return packed;
}

}  // namespace

Tensor pack_depthwise(const Node& conv, Target target, const Phase& rows, const Phase& columns,
                      Slab& slab, int64_t copies) {
  return conv.inputs[0]->dtype == DType::f32
             ? pack_floats(conv, facts_of(target).lanes, rows, columns, slab)
             : pack_bytes(conv, facts_of(target), rows, columns, copies, slab);
}

}  // namespace dwell::cpu
