#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "data/image.h"
#include "dwell/error.h"
#include "dwell/preprocess.h"
#include "vision/framing.h"

namespace dwell::cli {

struct Input {
  Tensor tensor;
  /// Unless the file is an array: the upright photo, and where it lies in the tensor.
  std::optional<Image> photo;
  std::optional<Framing> framing;
  /// What was changed to suit the model, if anything.
  std::string note;
};

/// The mean and std are missing or do not suit the model, whatever the photo.
class NormalizationError : public InputError {
 public:
  using InputError::InputError;
};

bool has_free_sides(const TensorInfo& input);

/// Reads a photo or a .npy file, known by its contents, as one input of `model`. The model's own
/// mean and std serve if `pixels` has neither.
Input read_input(const std::filesystem::path& path, const Model& model, size_t index,
                 const PreprocessOptions& pixels);

}  // namespace dwell::cli
