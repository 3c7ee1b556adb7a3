#pragma once

#include <exception>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/image.h"
#include "vision/task/feeding.h"

namespace dwell::cli {

struct Input {
  Tensor tensor;
  /// Unless the file is an array: the upright photo, and where it lies in the tensor.
  std::optional<Image> photo;
  std::optional<Framing> framing;
  /// What was changed to suit the model, if anything.
  std::string note;
};

/// Turns files into a model's inputs. Any thread may call it.
class InputReader {
 public:
  /// Both must outlive it.
  InputReader(const Model& model, const vision::Recipe& recipe);

  /// Reads a photo, a .npy file or a .npz file, known by its contents, as one input. Throws
  /// `vision::BadStatistics` if no photo could be read for it.
  Input read(const std::filesystem::path& path, size_t index) const;
  /// Reads a .npz file with an array for each of these inputs.
  std::vector<Input> read_archive(const std::filesystem::path& path,
                                  std::span<const size_t> indices) const;

 private:
  /// Arrays can feed an input that photos cannot, so the reason waits for a photo.
  struct PhotoFeed {
    std::unique_ptr<vision::Feeding> feeding;
    std::exception_ptr refusal;
  };

  Input from_photo(Image photo, size_t index) const;
  Input from_array(Tensor array, size_t index) const;
  std::vector<Input> from_archive(std::string_view bytes, std::span<const size_t> indices) const;

  const Model& model_;
  const vision::Recipe& recipe_;
  std::vector<PhotoFeed> feeds_;
};

/// Rethrows the `vision::BadStatistics` that is being handled, with the flags that settle it.
[[noreturn]] void rethrow_with_flags(const Model& model, const vision::Recipe& recipe);

/// Empty unless the given statistics differ from those of the model's file or its family.
std::string note_on_statistics(const vision::Recipe& recipe);

}  // namespace dwell::cli
