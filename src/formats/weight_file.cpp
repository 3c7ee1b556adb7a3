#include "formats/weight_file.h"

#include <system_error>

#include "base/errors.h"
#include "graph/tensors.h"
#include "platform/files.h"

namespace dwell {
namespace {

namespace fs = std::filesystem;

bool lies_in(const fs::path& path, const fs::path& folder) {
  const fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

/// A Hugging Face cache links both a model and its weights into one other folder, so the folder
/// where the model really lies counts as its own too.
fs::path find_weight_file(const ModelFile& model, const std::string& location) {
  constexpr std::string_view kOutside = "it lies outside the model's folder";
  if (!model.folder) fail("it is a separate file, so load the model from its path");
  require(location.find('\0') == std::string::npos, "its name holds a null byte");
  const fs::path relative = utf8_path(location).lexically_normal();
  require(!relative.has_root_path() && lies_in(relative, "."), kOutside);
  std::error_code error;
  fs::path path = real_path(*model.folder / relative, error);
  require(!error, "cannot open the file: ", error.message());
  require(lies_in(path, model.real_folder) || lies_in(path, real_path(*model.folder, error)),
          kOutside);
  return path;
}

}  // namespace

std::string_view weight_file(const ModelFile& model, const std::string& location) try {
  auto known = model.weight_files.find(location);
  if (known == model.weight_files.end()) {
    const ModelFile weights = open_model(find_weight_file(model, location));
    known = model.weight_files.emplace(location, weights.bytes).first;
    if (!weights.open_files.empty()) model.open_files[location] = weights.open_files.at("");
  }
  return raw_bytes(known->second);
} catch (const Error&) {
  rethrow_in(text("the weights '", location, "'"));
}

bool has_side_file(const ModelFile& model, const std::string& location) {
  constexpr uintmax_t kLargestSideFile = 16 << 20;
  if (model.weight_files.contains(location)) return true;
  std::error_code error;
  if (!model.folder ||
      fs::file_size(*model.folder / utf8_path(location), error) > kLargestSideFile) {
    return false;
  }
  try {
    weight_file(model, location);
    return true;
  } catch (const ModelError&) {
    return false;
  }
}

}  // namespace dwell
