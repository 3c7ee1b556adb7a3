#pragma once

#include <chrono>
#include <memory>

#include "vision/task/feeding.h"

namespace dwell::vision {

class GpuPreprocessor;

struct ImageOutputs {
  Framing framing;
  std::vector<Tensor> outputs;
};

/// Runs a model on parts of a frame, in as few batches as it allows. Any thread may call it.
class FrameRunner {
 public:
  /// `other_inputs` has a tensor for each input but the recipe's image.
  FrameRunner(Model model, const Recipe& recipe, const std::map<std::string, Tensor>& other_inputs);
  ~FrameRunner();

  std::vector<ImageOutputs> run(const Frame& frame, std::span<const Crop> crops,
                                const RunOptions& options) const;

 private:
  using Clock = std::chrono::steady_clock;

  /// As many of the first crops as can run together.
  std::vector<Framing> next_batch(std::span<const Crop> crops) const;
  std::vector<Tensor> run_batch(const Pixels& pixels, std::span<const Framing> batch,
                                RunOptions options, Clock::time_point start) const;

  Model model_;
  size_t input_;
  Feeding feeding_;
  /// In the model's order, with a gap for the frame.
  std::vector<Tensor> inputs_;
  size_t largest_batch_;
  bool is_on_gpu_;
  /// Null unless the model takes its input from a CUDA device's memory.
  std::unique_ptr<GpuPreprocessor> gpu_;
};

}  // namespace dwell::vision
