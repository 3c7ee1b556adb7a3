#pragma once

#include <map>
#include <string>

#include "formats/read.h"

namespace dwell {

/// A model's files as they were read, without the memory for the large ones. Those stay open, which
/// outlasts deleting or replacing them, and a digest tells if one has been overwritten in place.
class KeptFiles {
 public:
  explicit KeptFiles(ModelFile file);

  /// Throws `ModelError` if a file has changed.
  ModelFile read() const;

 private:
  ModelFile file_;
  /// These follow `open_files`.
  std::map<std::string, size_t> digests_;
};

}  // namespace dwell
