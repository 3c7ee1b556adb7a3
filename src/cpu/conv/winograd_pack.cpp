#include "cpu/conv/winograd_pack.h"

#include <algorithm>
#include <array>
#include <vector>

#include "cpu/conv/filter.h"
#include "cpu/conv/winograd.h"
#include "ops/nn/conv.h"

namespace dwell::cpu::winograd {
namespace {

constexpr int kTaps = 3;

constexpr std::array<float, kTaps> factors_at(double point, double other) {
  const double scale = 1 / (2 * point * point * ((point * point) - (other * other)));
  return {static_cast<float>(scale), static_cast<float>(scale * point),
          static_cast<float>(scale * point * point)};
}

constexpr std::array<std::array<float, kTaps>, kInputs> kFactors = {
    {{1 / (kNear * kNear * kFar * kFar), 0, 0},
     factors_at(kNear, kFar),
     factors_at(-kNear, kFar),
     factors_at(kFar, kNear),
     factors_at(-kFar, kNear),
     {0, 0, 1}}};

/// Products that transform back to four ones. In both directions, they carry the bias.
constexpr std::array<float, kInputs> kOnes = {
    1 - (1 / (kFar * kFar)), 0, 0, (1 + kFar) / (2 * kFar * kFar), (1 - kFar) / (2 * kFar * kFar),
    1 - (kFar * kFar)};

/// Evaluates `size` polynomials at one point. Their coefficients lie in three arrays, `pitch`
/// apart.
void evaluate(int point, const float* taps, int64_t pitch, int64_t size, float* to) {
  const auto [first, second, third] = kFactors.at(point);
  for (int64_t index = 0; index < size; ++index) {
    to[index] = (first * taps[index]) + (second * taps[pitch + index]) +
                (third * taps[(2 * pitch) + index]);
  }
}

}  // namespace

Tensor pack_filters(const Node& conv, int64_t lanes, Slab& slab) {
  const Filter filter(conv);
  const Shape& shape = conv.inputs[Conv::kWeights]->shape;
  const int64_t strips = ceil_div(shape[0], lanes);
  const int64_t size = shape[1] * lanes;
  Tensor packed = slab.allocate({kProducts, strips, (lanes + size) * 4});
  std::vector<float> taps(size * kTaps * kTaps);
  std::vector<float> column(size * kTaps);
  for (int64_t strip = 0; strip < strips; ++strip) {
    const int64_t count = std::min(lanes, shape[0] - (strip * lanes));
    std::ranges::fill(taps, 0.F);
    for (int64_t lane = 0; lane < count; ++lane) {
      const float* from = filter.floats((strip * lanes) + lane);
      for (int64_t index = lane; index < size; index += lanes) {
        for (int tap = 0; tap < kTaps * kTaps; ++tap) taps[(tap * size) + index] = *from++;
      }
    }
    const auto header = [&](int x, int y) {
      return static_cast<float*>(packed.data()) +
             (((((x * kInputs) + y) * strips) + strip) * (lanes + size));
    };
    for (int x = 0; x < kInputs; ++x) {
      for (int row = 0; row < kTaps; ++row) {
        evaluate(x, &taps[size * kTaps * row], size, size, &column[size * row]);
      }
      for (int y = 0; y < kInputs; ++y) {
        float* to = header(x, y);
        std::fill_n(to, lanes, 0.F);
        for (int64_t lane = 0; lane < count; ++lane) {
          to[lane] = filter.float_bias((strip * lanes) + lane) * kOnes.at(x) * kOnes.at(y);
        }
        evaluate(y, column.data(), size, size, to + lanes);
      }
    }
  }
  return packed;
}

}  // namespace dwell::cpu::winograd
