#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "dwell/metadata.h"
#include "graph/graph.h"
#include "platform/open_file.h"

namespace dwell {

struct ModelFile {
  /// The file's bytes, as uint8. Constants are copied out of them.
  Tensor bytes;
  /// Where external data may be. A model that is loaded from memory has none.
  std::optional<std::filesystem::path> folder;
  /// Where the file itself lies, which differs from `folder` if its path is a symbolic link.
  std::filesystem::path real_folder;
  /// The file's name within `folder`.
  std::filesystem::path name;
  /// The other files that hold its weights, by the names that the model calls them. A reader looks
  /// here first and adds what it opens, so that the model can be read again without its folder.
  mutable std::map<std::string, Tensor> weight_files;
  /// Those of the large files that are still open, by the same names. The model's own is "".
  mutable std::map<std::string, std::shared_ptr<const OpenFile>> open_files;
  /// Shapes that replace those of a TFLite file's inputs, by tensor index.
  std::map<int64_t, Shape> input_shapes;
};

/// Reads a whole file. Throws `ModelError` if it cannot.
ModelFile open_model(const std::filesystem::path& path);

/// With the files of weights that have been read.
size_t total_bytes(const ModelFile& file);

/// Recognises the format by its content. Every tensor of the file is a named value in the file's
/// own layout and type, even where no output depends on it.
Graph read_model(const ModelFile& file, Metadata& metadata);

}  // namespace dwell
