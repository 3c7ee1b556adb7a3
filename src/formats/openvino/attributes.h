#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "dwell/tensor.h"

namespace dwell::openvino {

/// Splits at commas and trims each item. `\,` is a comma within an item.
std::vector<std::string> split_list(std::string_view list);
/// `role` names the text in the error.
int64_t to_integer(std::string_view digits, std::string_view role);
double to_double(std::string_view digits, std::string_view role);
float to_real(std::string_view digits, std::string_view role);
/// A dimension, which is free if it is `?`, -1 or a range such as `1..8`.
int64_t to_size(std::string_view digits);
bool equal_ignoring_case(std::string_view a, std::string_view b);

/// A layer's attributes. It remembers which were read, so that none is ignored by accident. An
/// empty attribute counts as absent, and a getter without a default throws for that.
class Attributes {
 public:
  void add(std::string name, std::string value);

  std::optional<std::string_view> find(std::string_view name);
  std::string_view string(std::string_view name);
  int64_t integer(std::string_view name, std::optional<int64_t> otherwise = {});
  float real(std::string_view name, std::optional<float> otherwise = {});
  bool flag(std::string_view name, bool otherwise = false);
  /// Absent lists are empty.
  Shape integers(std::string_view name);
  std::vector<float> reals(std::string_view name);
  Shape sizes(std::string_view name);

  /// The meaning of a word in any case. The first choice is the default, and any word not listed
  /// is refused.
  template <class Meaning>
  Meaning choice(std::string_view name,
                 std::initializer_list<std::pair<std::string_view, Meaning>> choices) {
    const std::string_view word = find(name).value_or(choices.begin()->first);
    for (const auto& [spelling, meaning] : choices) {
      if (equal_ignoring_case(word, spelling)) return meaning;
    }
    fail<UnsupportedError>(name, " '", word, "' is not supported");
  }

  /// Refuses any value but the one that is implemented, in each item of a list.
  void expect(std::string_view name, float implemented);
  /// Accepts attributes that cannot change the result.
  void ignore(std::initializer_list<std::string_view> names);
  void refuse_unread() const;

 private:
  struct Entry {
    std::string name;
    std::string value;
    bool was_read = false;
  };

  std::vector<Entry> entries_;
};

}  // namespace dwell::openvino
