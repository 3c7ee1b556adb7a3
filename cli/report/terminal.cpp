#include "report/terminal.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <numeric>
#include <sstream>
#include <utility>

#include "data/interrupts.h"
#include "dwell/error.h"
#include "system/system.h"

namespace dwell::cli {
namespace {

size_t terminal_width() {
  constexpr size_t kInAFile = 100;
  return terminal_columns().value_or(kInAFile);
}

/// Takes at most `width` bytes off the text: whole words if it can, and whole characters always.
std::string take_line(std::string_view& text, size_t width) {
  if (text.size() <= width) return std::string(std::exchange(text, {}));
  size_t end = text.rfind(' ', width);
  if (end == text.npos || end == 0) {
    end = width;
    while ((text[end] & 0xc0) == 0x80) --end;
  }
  const std::string line(text.substr(0, end));
  text.remove_prefix(std::min(text.find_first_not_of(' ', end), text.size()));
  return line;
}

/// No column is wrapped to less than this.
constexpr size_t kNarrowest = 13;

void print_indented(std::string_view text, size_t indent, size_t limit) {
  const size_t width = std::max(limit, indent + kNarrowest) - indent;
  while (!text.empty()) print_line(std::string(indent, ' ') + take_line(text, width));
}

}  // namespace

void print_line(const std::string& line) {
  const Uninterrupted whole(Uninterrupted::line);
  if (!write_text(stdout, line + '\n')) {
    throw Error(std::string("cannot write to standard output: ") + std::strerror(errno));
  }
}

void print_paragraph(std::string_view text) {
  print_indented(printable(text), 0, terminal_width());
}

void complain(const std::string& message) {
  const Uninterrupted whole(Uninterrupted::line);
  write_text(stderr, "dwell: " + printable_message(message) + '\n');
}

void add_note(std::string& notes, const std::string& note) {
  if (note.empty() || notes.find(note) != notes.npos) return;
  notes += (notes.empty() ? "" : "; ") + note;
}

std::string counted(size_t count, const std::string& noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

std::string fixed(double value, int decimals) {
  std::ostringstream out;
  out.precision(decimals);
  out << std::fixed << value;
  return out.str();
}

std::string brief(double value) {
  std::ostringstream out;
  out.precision(4);
  out << value;
  return out.str();
}

std::string shape_text(const std::vector<Dimension>& shape) {
  std::string text;
  for (const Dimension& dimension : shape) {
    if (!text.empty()) text += 'x';
    const int64_t* size = std::get_if<int64_t>(&dimension);
    text += size == nullptr ? "<" + std::get<std::string>(dimension) + ">" : std::to_string(*size);
  }
  return text;
}

std::string shape_text(const Shape& shape) {
  return shape_text(std::vector<Dimension>(shape.begin(), shape.end()));
}

void Table::add(std::vector<std::string> cells, std::string_view note) {
  // Every row is padded to the longest cell. This much holds any path.
  constexpr size_t kLongest = 4096;
  for (std::string& cell : cells) cell = printable(clipped(cell, kLongest));
  rows_.push_back({.cells = std::move(cells), .note = printable(note)});
}

void Table::print() const { print_within(SIZE_MAX); }

void Table::print_wrapped() const { print_within(terminal_width()); }

void Table::print_within(size_t limit) const {
  std::vector<size_t> widths(alignments_.size());
  for (const Row& row : rows_) {
    for (size_t column = 0; column < widths.size(); ++column) {
      widths[column] = std::max(widths[column], row.cells[column].size());
    }
  }
  for (size_t total = std::reduce(widths.begin(), widths.end()) + 2 * (widths.size() - 1);
       total > limit && std::ranges::max(widths) > kNarrowest; --total) {
    --*std::ranges::max_element(widths);
  }
  for (const Row& row : rows_) {
    std::vector<std::string_view> rest(row.cells.begin(), row.cells.end());
    while (!std::ranges::all_of(rest, &std::string_view::empty)) {
      std::string line;
      for (size_t column = 0; column < widths.size(); ++column) {
        const std::string cell = take_line(rest[column], widths[column]);
        const std::string padding(widths[column] - cell.size(), ' ');
        line += alignments_[column] == 'r' ? padding + cell : cell + padding;
        line += "  ";
      }
      print_line(line.erase(line.find_last_not_of(' ') + 1));
    }
    if (!row.note.empty()) print_indented("note: " + row.note, widths.front() + 4, limit);
  }
}

}  // namespace dwell::cli
