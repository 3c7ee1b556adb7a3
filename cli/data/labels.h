#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "data/label_file.h"

namespace dwell::cli {

/// The names of classes.
class Labels {
 public:
  /// One per line. If each starts with its own number, as in "3 cat" or "3: cat", that is its
  /// class.
  explicit Labels(Lines lines);
  /// The same from a file, which may have a header.
  static Labels read(const std::filesystem::path& path);

  size_t size() const { return names_.size(); }
  std::optional<std::string> of(size_t index) const;
  /// The labels for a classifier, with a background class added or dropped as it needs. Nothing if
  /// they cannot be its labels.
  std::optional<Labels> fitted_to(size_t classes) const;
  /// The labels for a detector, whose number of classes is unknown. Throws if that leaves doubt.
  Labels for_detector(bool has_background) const;

 private:
  Labels() = default;
  Labels shifted(int64_t by) const;

  Lines lines_;
  ClassNames names_;
  bool may_have_header_ = false;
};

}  // namespace dwell::cli
