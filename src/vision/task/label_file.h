// The text of a list of labels: its lines, their numbers, and a table's header and columns.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace dwell::vision {

using Lines = std::vector<std::string>;
using ClassNames = std::map<int64_t, std::string>;

/// Without the blank ones at the end.
Lines split_lines(std::string_view text);

/// From lines such as "3 cat" or "3: cat". Empty unless the numbers are distinct, start at 0 or 1,
/// and are not part of the names, as in "1 bear" and "2 bears".
ClassNames names_by_number(const Lines& lines);
ClassNames names_by_position(const Lines& lines);

enum class Header : uint8_t {
  none,
  /// One word, such as "label", which may also name a class.
  possible,
  certain,
};

/// What the first line is.
Header find_header(const Lines& lines);
/// The lines below the header. Of a table, only the columns of the number and the name are kept.
Lines below_header(const Lines& lines);

bool is_background(std::string_view name);

}  // namespace dwell::vision
