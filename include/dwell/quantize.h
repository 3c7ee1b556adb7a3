#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "dwell/model.h"

namespace dwell {

/// Inputs like those that the model will meet. They may be a batch, or lack the batch axis.
struct Sample {
  std::map<std::string, Tensor> inputs;
  /// For errors. By default, its number.
  std::string name;
};

/// Gives the next sample for the float model, or nothing after the last. Its tensors need only live
/// until the next call.
using SampleReader = std::function<std::optional<Sample>(const Model& model)>;

struct QuantizeProgress {
  enum class Stage : uint8_t { calibrating, ranking, checking, timing, writing };

  Stage stage = Stage::calibrating;
  int64_t done = 0;
  /// 0 if it is not known.
  int64_t total = 0;
};

struct QuantizeOptions {
  /// The bound on each `OutputError::error`.
  double max_error = 0.125;
  /// The least gain in speed. By default 1.05 if layers stay in float for that bound, and else
  /// none.
  std::optional<double> min_speedup;
  /// As in `LoadOptions`. The result does not depend on them.
  int threads = 0;
  int64_t memory_limit = 0;
  /// Called on the caller's thread. To stop the work, throw.
  std::function<void(const QuantizeProgress&)> on_progress;
};

/// How the 8-bit model differs from the float one on the samples that were set aside.
struct OutputError {
  std::string name;
  /// The root mean square of the differences, over the standard deviation of the float values. It
  /// is that of the worst part of a concatenation, and is taken ahead of a last sigmoid, softmax or
  /// choice among candidates.
  double error = 0;
  /// For a classifier: the share of samples that keep their best class.
  std::optional<double> agreement;
};

struct FloatLayer {
  std::string name;
  std::string reason;
};

struct QuantizeReport {
  int64_t calibration_samples = 0;
  int64_t checking_samples = 0;
  std::vector<OutputError> outputs;
  /// Convolutions and matrix products.
  int64_t quantized_layers = 0;
  std::vector<FloatLayer> float_layers;
  /// For one sample on one thread of this machine.
  double float_milliseconds = 0;
  double quantized_milliseconds = 0;
  int64_t float_bytes = 0;
  int64_t quantized_bytes = 0;

  double speedup() const { return float_milliseconds / quantized_milliseconds; }
};

/// Writes a float ONNX model to `out` as ONNX in 8 bits, whole or not at all. It needs at least
/// eight different samples, reads each once, and sets some aside to check the result. The most
/// harmful layers stay in float until `max_error` holds. If that leaves less than `min_speedup`, it
/// throws `UnsupportedError`.
QuantizeReport quantize(const std::filesystem::path& source, const SampleReader& samples,
                        const std::filesystem::path& out, const QuantizeOptions& options = {});

}  // namespace dwell
