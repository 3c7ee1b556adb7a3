#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "dwell/model.h"
#include "inspect/messages.h"

namespace dwell::cli {

/// Prints to standard output as it is, and throws if that fails.
void print_line(const std::string& line);
/// Escapes the text, and wraps it to fit the terminal.
void print_paragraph(std::string_view text);
/// Prints an error or a note to standard error, escaping all but its line breaks.
void complain(const std::string& message);

/// Joins the notes on one input.
void add_note(std::string& notes, const std::string& note);

/// Such as "1 file" or "2 files".
std::string counted(size_t count, const std::string& noun);
std::string fixed(double value, int decimals);
/// Four significant digits.
std::string brief(double value);
/// Such as 1x3x224x224.
std::string shape_text(const std::vector<Dimension>& shape);
std::string shape_text(const Shape& shape);

/// Aligned columns of escaped text.
class Table {
 public:
  /// One letter per column, `l` or `r`, says to which side it is aligned.
  explicit Table(std::string alignments) : alignments_(std::move(alignments)) {}

  /// A note goes on its own line under the row.
  void add(std::vector<std::string> cells, std::string_view note = {});
  void print() const;
  /// Wraps its widest columns to fit the terminal.
  void print_wrapped() const;

 private:
  struct Row {
    std::vector<std::string> cells;
    std::string note;
  };

  void print_within(size_t limit) const;

  std::string alignments_;
  std::vector<Row> rows_;
};

}  // namespace dwell::cli
