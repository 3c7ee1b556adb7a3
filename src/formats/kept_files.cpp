#include "formats/kept_files.h"

#include <functional>
#include <string_view>
#include <utility>

#include "base/errors.h"
#include "graph/tensors.h"

namespace dwell {
namespace {

size_t digest_of(const Tensor& bytes) { return std::hash<std::string_view>()(raw_bytes(bytes)); }

Tensor& bytes_at(ModelFile& file, const std::string& location) {
  return location.empty() ? file.bytes : file.weight_files.at(location);
}

}  // namespace

KeptFiles::KeptFiles(ModelFile file) : file_(std::move(file)) {
  file_.folder.reset();
  for (const auto& [location, opened] : file_.open_files) {
    digests_[location] = digest_of(std::exchange(bytes_at(file_, location), {}));
  }
}

ModelFile KeptFiles::read() const {
  ModelFile file = file_;
  for (const auto& [location, opened] : file.open_files) {
    Tensor& bytes = bytes_at(file, location) = Tensor(DType::u8, {opened->size()});
    require(opened->read(std::as_writable_bytes(bytes.elements<uint8_t>())) &&
                digest_of(bytes) == digests_.at(location),
            "the file '", location.empty() ? file.name.string() : location,
            "' has been overwritten since the model was loaded from it");
  }
  return file;
}

}  // namespace dwell
