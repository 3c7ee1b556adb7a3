#include "vision/task/labels.h"

#include "dwell/error.h"

namespace dwell::vision {
namespace {

/// TensorFlow's ImageNet networks have one class more than others', at the front.
constexpr size_t kImageNetClasses = 1000;
constexpr std::string_view kFirstImageNetClass = "tench";

}  // namespace

Labels::Labels(Lines lines) : lines_(std::move(lines)), names_(names_by_number(lines_)) {
  if (names_.empty()) names_ = names_by_position(lines_);
}

Labels Labels::parse(std::string_view text, std::string file_name) {
  const Lines lines = split_lines(text);
  const Header header = find_header(lines);
  Labels labels(header == Header::certain ? below_header(lines) : lines);
  labels.may_have_header_ = header == Header::possible;
  labels.source_ = std::move(file_name);
  return labels;
}

Labels Labels::exactly(const Lines& names) {
  Labels labels;
  labels.names_ = names_by_position(names);
  return labels;
}

std::optional<std::string> Labels::of(int64_t index) const {
  const auto found = names_.find(index);
  return found == names_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Labels> Labels::fitted_to(size_t classes) const {
  if (names_.empty()) return std::nullopt;
  if (may_have_header_ && size() != classes) return Labels(below_header(lines_)).fitted_to(classes);
  const auto& [first, first_name] = *names_.begin();
  const auto end = static_cast<size_t>(names_.rbegin()->first + 1);
  const bool has_gaps = end - first != size();
  const bool lacks_background = !is_background(first_name);

  // These networks have a background, so an extra line at the end can pass for it, or follow it.
  if (classes == kImageNetClasses + 1 && !has_gaps) {
    if (size() == kImageNetClasses && lacks_background) return shifted(1 - first);
    const bool starts_early = first_name.find(kFirstImageNetClass) != std::string::npos;
    if (size() != classes || starts_early) return std::nullopt;
  }
  if (!has_gaps && size() == classes) return shifted(-first);
  if (end == classes) return shifted(0);
  if (!has_gaps && size() == classes + 1 && !lacks_background) return shifted(-first - 1);

  // Blank lines were no classes, or the numbers were part of the names, as in "1 euro", "5 cent".
  Lines filled = lines_;
  std::erase(filled, "");
  if (filled.size() != classes) return std::nullopt;
  Labels whole_lines;
  whole_lines.names_ = names_by_position(filled);
  return whole_lines;
}

int64_t Labels::skipped_by_detector(bool has_background) const {
  if (may_have_header_) {
    throw InputError("line 1 of " + source_ + ", '" + lines_.front() +
                     "', may be a header or a class; remove it, or number the lines");
  }
  const std::optional<std::string> first = of(0);
  const bool skips_first = !has_background && size() > 0 && (!first || is_background(*first));
  return skips_first ? 1 : 0;
}

Labels Labels::shifted(int64_t by) const {
  Labels labels;
  for (const auto& [index, name] : names_) labels.names_.emplace(index + by, name);
  labels.names_.emplace(0, "background");
  return labels;
}

}  // namespace dwell::vision
