#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dwell/answer.h"
#include "dwell/frame.h"
#include "dwell/model.h"

namespace dwell {

/// What is left empty comes from the model's file, or else from the decoder's family of networks.
struct TaskOptions {
  /// A name from `decoders()`. It is needed if the file does not say, and the outputs leave doubt.
  std::string decoder;
  /// The name of each class.
  std::vector<std::string> labels;
  /// The score that a box needs.
  std::optional<double> score;
  /// Of two boxes of one class whose intersection over union passes this, the weaker is dropped.
  std::optional<double> overlap;
  int max_boxes = 300;
  /// How many classes a classifier gives.
  int top = 5;
  /// How many keypoints an object has.
  std::optional<int> keypoints;

  /// These are as in `PreprocessOptions`. `mean` and `std` count as one option.
  std::string fit;
  std::string filter;
  std::vector<double> mean;
  std::vector<double> std;
  std::optional<bool> bgr;
  std::vector<int> pad;
  std::vector<int64_t> size;

  /// A tensor for each input but the one that takes the frame.
  std::map<std::string, Tensor> inputs;
};

/// A model with its preprocessing and its decoder: frames in, answers in the frame's pixels out.
/// Copies share it, and any number of threads may call it at once.
class Task {
 public:
  explicit Task(const Model& model, const TaskOptions& options = {});

  /// The timeout covers the whole call. `options.out` must be empty.
  Answer operator()(const Frame& frame, const RunOptions& options = {}) const;
  /// An answer for each region. They run as one batch if the model can take that.
  std::vector<Answer> operator()(const Frame& frame, std::span<const Corners> regions,
                                 const RunOptions& options = {}) const;

 private:
  class Stages;
  std::shared_ptr<const Stages> stages_;
};

std::vector<std::string> decoders();

}  // namespace dwell
