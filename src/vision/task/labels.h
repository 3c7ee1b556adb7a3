#pragma once

#include <optional>
#include <string>

#include "vision/task/label_file.h"

namespace dwell::vision {

/// The names of classes.
class Labels {
 public:
  Labels() = default;
  /// One per line. If each starts with its own number, as in "3 cat" or "3: cat", that is its
  /// class.
  explicit Labels(Lines lines);
  /// The same from the text of a file, which may have a header.
  static Labels parse(std::string_view text, std::string file_name);
  /// One for each class, whatever they look like.
  static Labels exactly(const Lines& names);

  /// What to call them in a message.
  const std::string& source() const { return source_; }
  size_t size() const { return names_.size(); }
  std::optional<std::string> of(int64_t index) const;
  /// The labels for a classifier, with a background class added or dropped as it needs. Nothing if
  /// they cannot be its labels.
  std::optional<Labels> fitted_to(size_t classes) const;
  /// How many labels precede the first class of a detector whose number of classes is unknown.
  /// Throws if that leaves doubt.
  int64_t skipped_by_detector(bool has_background) const;

 private:
  Labels shifted(int64_t by) const;

  std::string source_ = "the list of labels";
  Lines lines_;
  ClassNames names_;
  bool may_have_header_ = false;
};

}  // namespace dwell::vision
