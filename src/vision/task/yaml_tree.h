#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dwell::vision {

/// A scalar, a list or a map, as libyaml reads it.
struct Yaml {
  /// The first document, in which an alias is an empty scalar. Throws `ModelError` if it is
  /// damaged.
  static Yaml parse(std::string_view source);
  /// The same for a Python literal or JSON, whose strings have escapes of their own.
  static Yaml parse_literal(std::string_view source);

  /// An empty scalar if there is no such key.
  const Yaml& operator[](std::string_view key) const;
  bool is_empty() const { return scalar.empty() && items.empty(); }
  /// Nothing unless it is one, in YAML's, JSON's or Python's spelling.
  std::optional<bool> boolean() const;
  /// Throws `ModelError` unless it is one.
  int integer() const;

  std::string scalar;
  std::vector<Yaml> items;
  /// In a map, one for each item.
  std::vector<Yaml> keys;
};

}  // namespace dwell::vision
