// A task is a recipe, and the two stages that follow it: frames to outputs, and outputs to answers.
#include "dwell/task.h"

#include "base/errors.h"
#include "base/out_of_memory.h"
#include "vision/task/decoding.h"
#include "vision/task/frame_runner.h"

namespace dwell {

class Task::Stages {
 public:
  Stages(const Model& model, const TaskOptions& options)
      : recipe_(model, options), decoding_(model, recipe_) {
    // A missing decoder is told first, as naming one may settle the statistics too.
    decoding_.check_shapes();
    try {
      runner_.emplace(model, recipe_, options.inputs);
    } catch (const vision::StatisticsNeeded& error) {
      fail<InputError>(error.what(), ". Give the mean and std that it was trained on, such as a ",
                       "std of 255 for 0 to 1, or of 1 for raw pixels");
    }
  }

  std::vector<Answer> run(const Frame& frame, std::span<const Crop> crops,
                          const RunOptions& options) const {
    std::vector<Answer> answers;
    for (vision::ImageOutputs& image : runner_->run(frame, crops, options)) {
      answers.push_back(decoding_.decode(std::move(image.outputs), &image.framing));
    }
    return answers;
  }

 private:
  vision::Recipe recipe_;
  vision::Decoding decoding_;
  std::optional<vision::FrameRunner> runner_;
};

Task::Task(const Model& model, const TaskOptions& options)
    : stages_(report_out_of_memory([&] { return std::make_shared<Stages>(model, options); })) {}

Answer Task::operator()(const Frame& frame, const RunOptions& options) const {
  return report_out_of_memory([&] {
    const Crop whole(frame);
    return std::move(stages_->run(frame, {&whole, 1}, options).front());
  });
}

std::vector<Answer> Task::operator()(const Frame& frame, std::span<const Corners> regions,
                                     const RunOptions& options) const {
  return report_out_of_memory([&] {
    std::vector<Crop> crops;
    crops.reserve(regions.size());
    for (const Corners& region : regions) crops.emplace_back(frame, region);
    return stages_->run(frame, crops, options);
  });
}

std::vector<std::string> decoders() {
  std::vector<std::string> names;
  for (const vision::Decoder& decoder : vision::decoder_list()) names.emplace_back(decoder.name);
  return names;
}

}  // namespace dwell
