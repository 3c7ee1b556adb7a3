// What calibration learns of a layer's inputs. Its size does not depend on the number of samples.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "quantize/layers.h"
#include "quantize/workers.h"

namespace dwell::quantizer {

/// How far one channel reaches from 0 in one direction, in each sample.
struct Peaks {
  float greatest = 0;
  double sum = 0;
};

struct Extremes {
  std::vector<Peaks> below;
  std::vector<Peaks> above;
  int64_t samples = 0;
  /// Of each channel, in all samples.
  int64_t elements = 0;
};

/// Sums over windows of a layer's input, whose terms are the taps of all its channels.
struct Moments {
  /// Some neighbouring terms of one group. Products are kept only within blocks, which bounds their
  /// cost.
  struct Block {
    int64_t first = 0;
    int64_t size = 0;
    /// The lower triangle of a square matrix.
    std::vector<float> products;
  };

  int64_t windows = 0;
  std::vector<double> sums;
  std::vector<Block> blocks;
  /// The middle pixels of a few windows of the first samples, each with all its channels.
  std::vector<float> examples;

  double mean(int64_t term) const {
    return windows > 0 ? sums[term] / static_cast<double>(windows) : 0;
  }
};

struct LayerStatistics {
  /// For each operand.
  std::vector<Extremes> extremes;
  /// It has no blocks for a product of activations or a transposed convolution.
  Moments moments;
};

class Calibrator {
 public:
  Calibrator(std::string_view file, std::span<const Layer> layers, const Workers& workers);

  /// Throws `InputError` if the float model gives a layer a value that is not finite.
  void add(const Feed& sample);
  std::vector<LayerStatistics> finish() && { return std::move(statistics_); }

 private:
  std::span<const Layer> layers_;
  const Workers& workers_;
  /// Its outputs are the layers' operands.
  Model model_;
  std::vector<LayerStatistics> statistics_;
};

}  // namespace dwell::quantizer
