#include "quantize/rounding.h"

#include <algorithm>
#include <cmath>

namespace dwell::quantizer {
namespace {

constexpr double kLargestWeight = 127;
/// It leaves half of an int32 for the sum.
constexpr double kLargestBias = 1 << 30;

/// The share of the mean variance that is added to each, which keeps the factor stable.
constexpr double kDamping = 0.01;

/// A lower triangle in a square matrix.
using Triangle = std::vector<double>;

/// Of the terms in steps. Without a bias to take their means, it is that around 0.
Triangle covariance(const Moments& moments, const Moments::Block& block,
                    std::span<const double> steps, bool has_bias) {
  const int64_t size = block.size;
  const auto windows = static_cast<double>(std::max<int64_t>(moments.windows, 1));
  Triangle matrix(size * size);
  double trace = 0;
  for (int64_t i = 0; i < size; ++i) {
    for (int64_t j = 0; j <= i; ++j) {
      const int64_t row = block.first + i;
      const int64_t column = block.first + j;
      const double centre = has_bias ? moments.mean(row) * moments.mean(column) : 0;
      matrix[(i * size) + j] =
          ((block.products[(i * size) + j] / windows) - centre) / (steps[row] * steps[column]);
    }
    trace += matrix[(i * size) + i];
  }
  // The fewer the windows, the more of their correlation is chance.
  const double damping =
      (kDamping * trace / static_cast<double>(size)) + (trace / (2 * windows)) + 1;
  for (int64_t i = 0; i < size; ++i) matrix[(i * size) + i] += damping;
  return matrix;
}

/// Cholesky's factor, with each column divided by its diagonal element. It is all zeros, which
/// rounds to the nearest, if the matrix is not positive.
Triangle unit_factor(Triangle matrix, int64_t size) {
  std::vector<double> pivots(size);
  std::vector<double> scaled(size);
  for (int64_t i = 0; i < size; ++i) {
    double* const row = &matrix[i * size];
    for (int64_t j = 0; j <= i; ++j) {
      scaled[j] = row[j];
      for (int64_t k = 0; k < j; ++k) scaled[j] -= scaled[k] * matrix[(j * size) + k];
      if (j == i) pivots[i] = scaled[i];
      row[j] = scaled[j] / pivots[j];
    }
    if (!(pivots[i] > 0 && std::isfinite(pivots[i]))) return Triangle(matrix.size());
  }
  return matrix;
}

/// The mean of each term in steps, once it is rounded. That is not its plain mean where many values
/// are less than a step, as in the tail of a SiLU.
std::vector<double> rounded_means(const Moments& moments, std::span<const float> steps,
                                  int64_t taps) {
  std::vector<double> errors(steps.size());
  for (size_t index = 0; const double value : moments.examples) {
    const size_t channel = index++ % steps.size();
    const double exact = value / steps[channel];
    errors[channel] += std::nearbyint(exact) - exact;
  }
  const auto examples =
      static_cast<double>(std::max<size_t>(moments.examples.size() / steps.size(), 1));
  std::vector<double> means(steps.size() * taps);
  for (int64_t term = 0; term < std::ssize(means); ++term) {
    means[term] = (moments.mean(term) / steps[term / taps]) + (errors[term / taps] / examples);
  }
  return means;
}

double nearest_weight(double weight) {
  return std::clamp(std::nearbyint(weight), -kLargestWeight, kLargestWeight);
}

void round_block(std::span<double> weights, const Triangle& factor) {
  const int64_t size = std::ssize(weights);
  std::vector<double> carried(size);
  for (int64_t i = size - 1; i >= 0; --i) {
    const double rounded = nearest_weight(weights[i] + carried[i]);
    const double error = weights[i] - rounded;
    weights[i] = rounded;
    for (int64_t j = 0; j < i; ++j) carried[j] += factor[(i * size) + j] * error;
  }
}

}  // namespace

RoundedLayer round_layer(const Layer& layer, const Moments& moments, std::span<const float> steps) {
  const Filters& filters = *layer.filters;
  const bool has_bias = layer.bias_use.has_value();
  std::vector<double> term_steps;
  for (const float step : steps) term_steps.insert(term_steps.end(), filters.taps(), step);
  std::vector<Triangle> factors;
  factors.reserve(moments.blocks.size());
  for (const Moments::Block& block : moments.blocks) {
    factors.push_back(unit_factor(covariance(moments, block, term_steps, has_bias), block.size));
  }
  const int64_t blocks_per_group = std::ssize(factors) / filters.groups;

  const std::vector<double> means = rounded_means(moments, steps, filters.taps());

  RoundedLayer result{.weights = Tensor(DType::i8, filters.stored.shape())};
  for (int64_t filter = 0; filter < filters.count(); ++filter) {
    const int64_t first = filters.first_term(filter);
    const std::vector<float> real = filters.row(filter);
    double bias = has_bias ? layer.bias[filter] : 0;
    std::vector<double> weights(real.begin(), real.end());
    // The least is for a filter of zeros, whose scale must still be a normal float.
    double unit = std::max(std::abs(bias) / kLargestBias, term_steps[first] * 1e-12);
    for (int64_t term = first; double& weight : weights) {
      weight *= term_steps[term++];
      unit = std::max(unit, std::abs(weight) / kLargestWeight);
    }
    for (double& weight : weights) weight /= unit;

    const int64_t first_block = first / filters.length() * blocks_per_group;
    for (int64_t index = first_block; index < first_block + blocks_per_group; ++index) {
      const Moments::Block& block = moments.blocks[index];
      round_block(std::span(weights).subspan(block.first - first, block.size), factors[index]);
    }
    for (int64_t term = 0; term < std::ssize(weights); ++term) {
      const double rounded = nearest_weight(weights[term]);
      result.weights.elements<int8_t>()[filters.position(filter, term)] =
          static_cast<int8_t>(rounded);
      bias += (real[term] * moments.mean(first + term)) - (rounded * unit * means[first + term]);
    }
    result.scales.push_back(static_cast<float>(unit));
    if (has_bias) result.bias.push_back(static_cast<int32_t>(std::lround(bias / unit)));
  }
  return result;
}

}  // namespace dwell::quantizer
