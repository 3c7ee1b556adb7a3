#include "data/labels.h"

#include <algorithm>
#include <charconv>

#include "data/files.h"
#include "dwell/error.h"

namespace dwell::cli {
namespace {

using Names = std::map<int64_t, std::string>;

/// TensorFlow's ImageNet networks have one class more than others', at the front.
constexpr size_t kImageNetClasses = 1000;
/// ImageNet's 21,000 classes take under 1 MiB.
constexpr size_t kMostLabelBytes = 16 << 20;

std::string_view trimmed(std::string_view text, std::string_view marks = " \t") {
  text.remove_prefix(std::min(text.find_first_not_of(marks), text.size()));
  return text.substr(0, text.find_last_not_of(marks) + 1);
}

/// Also reads the lines of a printed Python dict, such as {0: 'tench',
std::optional<Names::value_type> parse_numbered(std::string_view line) {
  line = trimmed(line, " \t{},");
  uint32_t number = 0;
  const auto [stop, error] = std::from_chars(line.data(), line.data() + line.size(), number);
  const std::string_view rest = line.substr(stop - line.data());
  if (error != std::errc() || rest.find_first_of(" \t:,;") != 0) return std::nullopt;
  std::string_view name = trimmed(rest, " \t:,;");
  if (name.size() > 1 && name.front() == name.back() && name.find_first_of("'\"") == 0) {
    name = name.substr(1, name.size() - 2);
  }
  return {{number, std::string(name)}};
}

/// Empty unless the lines carry distinct numbers that start at 0 or 1.
Names by_number(const std::vector<std::string>& lines) {
  Names names;
  for (const std::string& line : lines) {
    if (trimmed(line, " \t{}").empty()) continue;
    const std::optional<Names::value_type> entry = parse_numbered(line);
    if (!entry || !names.insert(*entry).second) return {};
  }
  return names.contains(0) || names.contains(1) ? names : Names();
}

Names by_position(const std::vector<std::string>& lines) {
  Names names;
  for (const std::string& line : lines) names.emplace(std::ssize(names), line);
  return names;
}

std::vector<std::string> split_lines(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  if (text.find('\0') != text.npos)
    throw InputError("not UTF-8 text; if it is UTF-16, save it anew");
  std::vector<std::string> lines;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    lines.emplace_back(trimmed(text.substr(0, end)));
    text.remove_prefix(std::min(end + (text.substr(end, 2) == "\r\n" ? 2 : 1), text.size()));
  }
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  if (lines.empty()) throw InputError("the file holds no labels");
  return lines;
}

}  // namespace

Labels::Labels(std::vector<std::string> lines)
    : lines_(std::move(lines)), names_(by_number(lines_)) {
  if (names_.empty()) names_ = by_position(lines_);
}

Labels Labels::read(const std::filesystem::path& path) {
  try {
    return Labels(split_lines(read_file(path, kMostLabelBytes)));
  } catch (const InputError& error) {
    throw InputError(path.string() + ": " + error.what());
  }
}

std::optional<std::string> Labels::of(size_t index) const {
  const auto found = names_.find(static_cast<int64_t>(index));
  return found == names_.end() ? std::nullopt : std::optional(found->second);
}

int64_t Labels::first_object() const {
  const std::optional<std::string> first = of(0);
  return !first || first == "???" || trimmed(*first, "_") == "background" ? 1 : 0;
}

std::optional<Labels> Labels::fitted_to(size_t classes) const {
  if (names_.empty()) return std::nullopt;
  const int64_t first = names_.begin()->first;
  const auto end = static_cast<size_t>(names_.rbegin()->first + 1);
  const bool has_gaps = end - first != size();
  if (!has_gaps && size() == classes) return shifted(-first);
  if (end == classes) return shifted(0);
  if (!has_gaps && size() == kImageNetClasses && classes == size() + 1) return shifted(1);
  if (!has_gaps && size() == classes + 1 &&
      (classes == kImageNetClasses || names_.begin()->second == "background")) {
    return shifted(-first - 1);
  }
  if (lines_.size() != classes) return std::nullopt;
  // The numbers were part of the names, as in "1 euro" and "5 euros".
  Labels whole_lines;
  whole_lines.names_ = by_position(lines_);
  return whole_lines;
}

Labels Labels::shifted(int64_t by) const {
  Labels labels;
  for (const auto& [index, name] : names_) labels.names_.emplace(index + by, name);
  labels.names_.emplace(0, "background");
  return labels;
}

}  // namespace dwell::cli
