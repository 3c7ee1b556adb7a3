#pragma once

#include "dwell/model.h"
#include "formats/declaration.h"
#include "formats/read.h"

namespace dwell {

/// A model with the files that it was read from. `Model::load` lets go of them. The Python package
/// keeps them, so that a model can be pickled whatever has become of its folder, and so that
/// `declaration_of` can read them.
struct LoadedModel {
  static LoadedModel from(const std::filesystem::path& path, const LoadOptions& options);
  static LoadedModel from(ModelFile file, const LoadOptions& options);

  Model model;
  ModelFile file;
};

}  // namespace dwell
