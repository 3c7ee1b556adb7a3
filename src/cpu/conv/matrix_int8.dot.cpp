// Without a byte dot product, inputs are staged as 16-bit values: x86's `vpmaddubsw` would be
// faster, but it saturates. There weights are packed so too. On Arm, with its smaller caches, they
// widen as they load.
#include "cpu/conv/finish_bytes.simd.h"
#include "cpu/conv/matrix.simd.h"
#include "cpu/conv/staging.simd.h"
#include "cpu/peak.h"

namespace dwell::cpu {
namespace {

constexpr bool kWidens = V::kDotDepth == 2;
constexpr bool kWidensWeights = kWidens && kOperandLanes > 1;

struct Int8 {
  using Sum = V::I;
  static constexpr int kHeaderBytes = 3 * V::kBytes;
  static constexpr int kStepBytes = kWidensWeights ? V::kBytes / 2 : V::kBytes;
  static constexpr int kMostVectors = V::kRegisters == 32 ? 4 : 2;
  static constexpr int kSpareRegisters = kWidens ? 1 : 0;

  DWELL_INLINE static V::I load_weights(const std::byte* from) {
    return kWidensWeights ? V::widen_pairs(reinterpret_cast<const int8_t*>(from))
                          : V::load_bytes(from);
  }
  DWELL_INLINE static V::I load_input(const std::byte* from) {
    return V::dot_input(load_operand(from));
  }
  DWELL_INLINE static V::I load_inputs(const std::byte* from) {
    return V::dot_input(V::load_bytes(from));
  }
  template <int kLane>
  DWELL_INLINE static Sum multiply_add(Sum sum, V::I x, V::I weights) {
    return dot_by_lane<kLane>(sum, x, weights);
  }

  template <int kPixels, int kVectors>
  DWELL_INLINE static void start(Sum (&sums)[kPixels][kVectors], const MatrixBlock& block,
                                 const std::byte* strips, int64_t first) {
    for_tile<kPixels, kVectors>([&](auto pixel, auto vector) DWELL_LAMBDA {
      sums[pixel][vector] = V::load_bytes(strips + (vector * block.strip_pitch));
    });
    if (block.pixel_sums == nullptr) return;
    for_tile<kPixels, kVectors>([&](auto pixel, auto vector) DWELL_LAMBDA {
      const V::I term = V::load_bytes(strips + (vector * block.strip_pitch) + (2 * V::kBytes));
      sums[pixel][vector] += term * block.pixel_sums[first + pixel];
    });
  }

  template <int kPixels, int kVectors>
  DWELL_INLINE static void finish(Sum (&sums)[kPixels][kVectors], const MatrixBlock& block,
                                  const std::byte* strips, int64_t first, int channel) {
    const auto scales = [&](int vector) DWELL_LAMBDA {
      return V::as_floats(V::load_bytes(strips + (vector * block.strip_pitch) + V::kBytes));
    };
    finish_bytes<false>(sums, scales, block.finish, first, channel);
  }
};

void stage_bytes(const Staging& rows) {
  if constexpr (!kWidens) return stage_copy<1>(rows);
  constexpr int kPiece = 2 * V::kLanes;
  stage_pieces<kPiece, 1, 2>(
      rows, [](const std::byte* from, std::byte* to, int count) DWELL_LAMBDA {
        if (count == kPiece) {
          return V::store_bytes(to, V::widen_pairs(reinterpret_cast<const uint8_t*>(from)));
        }
        const V::I bytes = V::load_bytes(from, count);
        V::store_bytes(to, V::widen_pairs(reinterpret_cast<const uint8_t*>(&bytes)), count * 2);
      });
}

DWELL_INLINE void store_step(std::byte* to, const V::I (&weights)[V::kDotDepth]) {
  if constexpr (kWidensWeights) {
    using Bytes = uint8_t __attribute__((vector_size(V::kLanes)));
    const Bytes halves[] = {__builtin_convertvector(weights[0], Bytes),
                            __builtin_convertvector(weights[1], Bytes)};
    std::memcpy(to, halves, sizeof halves);
  } else {
    constexpr int kBits = 32 / V::kDotDepth;
    V::I lanes = {};
    unroll<V::kDotDepth>([&](int slot) DWELL_LAMBDA {
      lanes |= (weights[slot] & ((1 << kBits) - 1)) << (kBits * slot);
    });
    V::store_bytes(to, lanes);
  }
}

void pack_bytes(const BytePacking& given) {
  constexpr int32_t kMiddle = 128;
  const BytePacking packing = given;
  const int32_t shift = kMiddle - packing.zero_point;
  std::byte* strip = packing.strips;
  for (int64_t first = 0; first < packing.columns;
       first += V::kLanes, strip += packing.strip_pitch) {
    const auto lanes = static_cast<int>(std::min<int64_t>(packing.columns - first, V::kLanes));
    V::I sums = {};
    std::byte* to = strip + Int8::kHeaderBytes;
    for (int64_t row = 0; row < packing.rows; row += V::kDotDepth, to += Int8::kStepBytes) {
      V::I weights[V::kDotDepth] = {};
      unroll<V::kDotDepth>([&](int slot) DWELL_LAMBDA {
        if (row + slot >= packing.rows) return;
        const uint8_t* from = packing.matrix + ((row + slot) * packing.row_pitch) + first;
        weights[slot] = (lanes == V::kLanes ? V::widen(from) : V::widen(from, lanes)) - kMiddle;
        sums += weights[slot];
      });
      store_step(to, weights);
    }
    const V::I centred = sums + (shift * static_cast<int32_t>(packing.rows));
    V::store_bytes(strip, sums * packing.input_offset - centred * packing.input_zero_point);
    V::store_bytes(strip + V::kBytes, V::as_integers(V::splat(packing.scale)));
    V::store_bytes(strip + (2 * V::kBytes), V::splat(shift));
  }
}

}  // namespace

template <>
MatrixRoutines int8_matrix_routines<kTarget>() {
  return {multiply<Int8>, stage_bytes, sum_pixels, pack_bytes};
}

template <>
PeakLoop int8_peak_loop<kTarget>() {
  return spin_multipliers<Int8, V::kDotDepth>;
}

}  // namespace dwell::cpu
