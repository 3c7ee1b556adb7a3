#include "vision/task/label_file.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <set>

#include "dwell/error.h"
#include "vision/lower_case.h"

namespace dwell::vision {
namespace {

using Words = std::set<std::string, std::less<>>;

/// What headings are made of. Those of the first list head a column of names.
const Words kNameWords = {"name",      "names",       "label",      "labels",
                          "class",     "classes",     "categories", "classname",
                          "labelname", "displayname", "category",   "description"};
const Words kNumberWords = {"id", "ids", "index", "idx", "no", "number", "classid", "labelid"};
const Words kOtherWords = {"display", "mid", "synset", "wnid", "code", "color", "colour", "text"};
/// Models are also trained to find these.
const Words kPossibleClasses = {"name", "label", "class", "category", "description"};

std::string_view trimmed(std::string_view text, std::string_view marks = " \t") {
  text.remove_prefix(std::min(text.find_first_not_of(marks), text.size()));
  return text.substr(0, text.find_last_not_of(marks) + 1);
}

/// Splits at the separators outside double quotes, as in a CSV file.
Lines split_cells(std::string_view line, std::string_view separators) {
  Lines cells(1);
  bool is_quoted = false;
  for (char previous = 0; const char letter : line) {
    if (letter == '"') {
      is_quoted = !is_quoted;
      if (is_quoted && previous == '"') cells.back() += letter;
    } else if (!is_quoted && separators.find(letter) != separators.npos) {
      cells.emplace_back();
    } else {
      cells.back() += letter;
    }
    previous = letter;
  }
  for (std::string& cell : cells) cell = std::string(trimmed(cell));
  return cells;
}

Lines words_of(std::string_view text) {
  Lines words = split_cells(lower_case(text), " _-.:#");
  std::erase(words, "");
  return words;
}

bool is_heading(std::string_view cell) {
  const Lines words = words_of(cell);
  return !words.empty() && std::ranges::all_of(words, [](const std::string& word) {
    return kNameWords.contains(word) || kNumberWords.contains(word) || kOtherWords.contains(word);
  });
}

/// By the last word, so that "class id" heads numbers and "class name" names.
bool heading_ends_in(const Words& words, std::string_view cell) {
  return is_heading(cell) && words.contains(words_of(cell).back());
}

bool is_comment(std::string_view line) { return line.starts_with("# "); }

/// Empty if the header has one column.
std::string_view separator_in(std::string_view header) {
  if (is_comment(header)) return {};
  return header.substr(std::min(header.find_first_of(",;\t|"), header.size()), 1);
}

bool has_only_digits(std::string_view text) {
  return text.find_first_not_of("0123456789") == text.npos;
}

struct NumberedLine {
  uint32_t number = 0;
  std::string name;
  /// Whether only spaces part the two, as in "2 bears".
  bool reads_as_phrase = false;
};

/// Also reads the lines of a printed Python dict, such as {0: 'tench',
std::optional<NumberedLine> parse_numbered(std::string_view line) {
  line = trimmed(line, " \t{},");
  const size_t end = std::min(line.find_first_of(" \t:,;"), line.size());
  const std::string_view digits = trimmed(line.substr(0, end), "\"");
  NumberedLine parsed;
  const auto result = std::from_chars(digits.data(), digits.data() + digits.size(), parsed.number);
  if (!has_only_digits(digits) || result.ec != std::errc() || end == line.size())
    return std::nullopt;
  std::string_view name = trimmed(line.substr(end), " \t:,;");
  parsed.reads_as_phrase = trimmed(line.substr(end), " ") == name;
  if (name.size() > 1 && name.front() == name.back() && name.find_first_of("'\"") == 0) {
    name = name.substr(1, name.size() - 2);
  }
  parsed.name = name;
  return parsed;
}

/// Whether the numbers count things: a quarter of the names repeat another, or half of them do or
/// are plurals after a singular.
bool are_counts(const ClassNames& names) {
  const bool has_singular = names.contains(1) && !names.at(1).ends_with('s');
  std::set<std::string_view> stems;
  const auto stem = [](std::string_view name) {
    return name.substr(0, name.find_last_not_of('s') + 1);
  };
  size_t counts = 0;
  for (const auto& [number, name] : names) {
    const bool repeats = !stems.insert(stem(name)).second;
    if (repeats || (has_singular && number > 1 && name.ends_with('s'))) ++counts;
  }
  return 2 * counts >= names.size() || 4 * (names.size() - stems.size()) >= names.size();
}

}  // namespace

Lines split_lines(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  if (text.find('\0') != text.npos) {
    throw InputError("not UTF-8 text; if it is UTF-16, save it anew");
  }
  Lines lines;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    lines.emplace_back(text.substr(0, end));
    // A spreadsheet writes an empty row as its separators.
    if (trimmed(lines.back(), " \t,;").empty()) lines.back().clear();
    text.remove_prefix(std::min(end + (text.substr(end, 2) == "\r\n" ? 2 : 1), text.size()));
  }
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  if (lines.empty()) throw InputError("the file holds no labels");
  return lines;
}

ClassNames names_by_number(const Lines& lines) {
  ClassNames names;
  bool are_phrases = true;
  for (const std::string& line : lines) {
    if (trimmed(line, " \t{}").empty()) continue;
    const std::optional<NumberedLine> entry = parse_numbered(line);
    if (!entry || !names.emplace(entry->number, entry->name).second) return {};
    are_phrases = are_phrases && entry->reads_as_phrase;
  }
  if (!names.contains(0) && !names.contains(1)) return {};
  return are_phrases && are_counts(names) ? ClassNames() : names;
}

ClassNames names_by_position(const Lines& lines) {
  ClassNames names;
  for (const std::string& line : lines) names.emplace(std::ssize(names), trimmed(line));
  return names;
}

Header find_header(const Lines& lines) {
  if (lines.size() < 2 || parse_numbered(lines[0])) return Header::none;
  const std::string_view separator = separator_in(lines[0]);
  const Lines headings = split_cells(lines[0], separator);
  // Above numbered lines, only a background that they leave out could be a class.
  const ClassNames numbered = names_by_number(Lines(lines.begin() + 1, lines.end()));
  const auto known = std::ranges::count_if(headings, is_heading);
  if (numbered.contains(0) || (!numbered.empty() && (known > 0 || headings.size() > 1))) {
    return Header::certain;
  }
  if (headings.size() > 1) {
    const bool is_table = split_cells(lines[1], separator).size() == headings.size();
    return is_table && 2 * known >= std::ssize(headings) ? Header::certain : Header::none;
  }
  if (is_comment(lines[0]) && !is_comment(lines[1])) return Header::certain;
  if (known == 0) return Header::none;
  const Lines words = words_of(lines[0]);
  const bool may_be_class = words.size() == 1 && kPossibleClasses.contains(words[0]);
  return may_be_class || !heading_ends_in(kNameWords, lines[0]) ? Header::possible
                                                                : Header::certain;
}

Lines below_header(const Lines& lines) {
  const std::string_view separator = separator_in(lines[0]);
  const Lines headings = split_cells(lines[0], separator);
  Lines below(lines.begin() + 1, lines.end());
  std::vector<Lines> columns(headings.size());
  for (const std::string& line : below) {
    const Lines cells = line.empty() ? Lines(headings.size()) : split_cells(line, separator);
    // Not a table, or one whose names hold the separator unquoted.
    if (cells.size() != headings.size()) return below;
    for (size_t column = 0; column < cells.size(); ++column)
      columns[column].push_back(cells[column]);
  }

  const Lines* numbers = nullptr;
  const Lines* names = nullptr;
  int best_rank = -1;
  for (size_t column = 0; column < columns.size(); ++column) {
    const std::string& heading = headings[column];
    if (std::ranges::all_of(columns[column], has_only_digits)) {
      if (numbers == nullptr && (column == 0 || is_heading(heading))) numbers = &columns[column];
      continue;
    }
    // Of "LabelName,DisplayName", the second is for people.
    const int rank = int{heading_ends_in(kNameWords, heading)} +
                     int{lower_case(heading).find("display") != std::string::npos};
    if (rank <= best_rank) continue;
    best_rank = rank;
    names = &columns[column];
  }
  if (names == nullptr) return below;
  if (numbers == nullptr) return *names;
  for (size_t row = 0; row < below.size(); ++row) {
    if (!below[row].empty()) below[row] = (*numbers)[row] + ": \"" + (*names)[row] + '"';
  }
  return names_by_number(below).empty() ? *names : below;
}

bool is_background(std::string_view name) {
  const std::string word = lower_case(trimmed(name, " _-<>[]()'\","));
  return word == "background" || word == "bg" || word == "???" || word == "dummy";
}

}  // namespace dwell::vision
