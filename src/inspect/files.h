// For fronts that need more of a model than to run it: pickles, other options, the graph as read.
#pragma once

#include <filesystem>
#include <string>

#include "dwell/model.h"
#include "formats/declaration.h"  // IWYU pragma: export
#include "formats/protobuf.h"     // IWYU pragma: export
#include "formats/read.h"         // IWYU pragma: export
#include "platform/files.h"       // IWYU pragma: export

namespace dwell {

/// As `Model::load`, for a model that the other functions here can take.
Model load_keeping_files(const std::filesystem::path& path, const LoadOptions& options);
Model load_keeping_files(ModelFile file, const LoadOptions& options);

/// The files as they were loaded. Throws `ModelError` if one has been overwritten in place.
ModelFile files_of(const Model& model);

/// The graph before any pass, without what no output needs.
Graph graph_as_read(const Model& model);

}  // namespace dwell
