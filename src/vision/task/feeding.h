#pragma once

#include <map>

#include "plan/block_pool.h"
#include "platform/fork.h"
#include "vision/preprocessor.h"
#include "vision/task/recipe.h"

namespace dwell::vision {

class StatisticsNeeded : public BadStatistics {
 public:
  using BadStatistics::BadStatistics;
};

struct FramedInput {
  Tensor tensor;
  Framing framing;
};

/// From frames to one of a model's inputs. Any thread may call it.
class Feeding {
 public:
  /// Throws `StatisticsNeeded` if the recipe has no statistics for an input that needs them.
  Feeding(Model model, size_t input, const Recipe& recipe);

  /// Where the pixels go, in an image of a size that the network takes.
  Framing place(const Crop& crop) const;
  /// The shape that the frame itself would give, before its free sides are rounded.
  Shape unrounded_shape(const Crop& crop) const { return Framing(target_, crop, fit_).shape; }
  /// An input with an image for each framing. All must have one shape.
  Tensor make_input(const Pixels& pixels, std::span<const Framing> framings) const;
  /// The input for a whole frame. Copies of it fill a batch of fixed size.
  FramedInput feed(const Frame& frame) const;
  /// Above 1 only for a batch of fixed size.
  size_t fewest_images() const { return fewest_images_; }
  const Preprocessor& preprocessor() const { return preprocessor_; }

 private:
  TensorInfo target_for(const Crop& crop) const;

  Model model_;
  TensorInfo target_;
  std::string fit_;
  /// With a stride, the largest size.
  std::vector<int64_t> size_;
  int64_t stride_;
  size_t fewest_images_ = 1;
  Preprocessor preprocessor_;
  mutable BlockPool blocks_;
  mutable ForkSafeMutex mutex_;
  /// By the height and width of the frame.
  mutable std::map<std::pair<int64_t, int64_t>, TensorInfo> sized_targets_;
};

/// Whether any number of images can run together, and each get the results that it would alone.
bool takes_batches(const Model& model);

/// The shape of an input that holds these images.
Shape input_shape(std::span<const Framing> framings);

/// One image's share of each of the outputs of a batch. It is no copy.
std::vector<Tensor> outputs_of_image(std::span<const Tensor> outputs, size_t image, size_t images);

}  // namespace dwell::vision
