#pragma once

#include <string>
#include <string_view>

#include "formats/read.h"

namespace dwell {

/// The contents of a file that holds a model's weights, which is read once. `location` is relative
/// to the model's folder, and neither it nor a symbolic link may lead out of there.
std::string_view weight_file(const ModelFile& model, const std::string& location);

/// Whether `weight_file` can give a small file of this name, which the model can do without.
bool has_side_file(const ModelFile& model, const std::string& location);

}  // namespace dwell
