#include "vision/task/yaml_tree.h"

#include <yaml.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <memory>
#include <new>

#include "base/errors.h"
#include "base/never_destroyed.h"

namespace dwell::vision {
namespace {

/// The next value, or nothing at the end of a list, a map or the stream.
std::optional<Yaml> read_value(yaml_parser_t& parser, int depth) {
  constexpr int kDeepest = 32;
  require(depth < kDeepest, "it is nested too deeply");
  yaml_event_t event;
  if (yaml_parser_parse(&parser, &event) == 0) {
    if (parser.error == YAML_MEMORY_ERROR) throw std::bad_alloc();
    fail(parser.problem, " in line ", parser.problem_mark.line + 1);
  }
  const std::unique_ptr<yaml_event_t, void (*)(yaml_event_t*)> owner(&event, yaml_event_delete);
  Yaml value;
  switch (event.type) {
    case YAML_STREAM_START_EVENT:
    case YAML_DOCUMENT_START_EVENT: return read_value(parser, depth);
    case YAML_ALIAS_EVENT: return value;
    case YAML_SCALAR_EVENT:
      value.scalar.assign(event.data.scalar.value,
                          event.data.scalar.value + event.data.scalar.length);
      return value;
    case YAML_SEQUENCE_START_EVENT:
      while (auto item = read_value(parser, depth + 1)) value.items.push_back(std::move(*item));
      return value;
    case YAML_MAPPING_START_EVENT:
      while (auto key = read_value(parser, depth + 1)) {
        value.keys.push_back(std::move(*key));
        value.items.push_back(read_value(parser, depth + 1).value());
      }
      return value;
    default: return std::nullopt;
  }
}

constexpr size_t kPairLength = 12;

/// JSON spells a character beyond 16 bits as two escapes, and YAML as one. Empty for other text.
std::string joined_surrogates(std::string_view rest) {
  constexpr unsigned kHigh = 0xD800;
  constexpr unsigned kLow = 0xDC00;
  constexpr unsigned kEach = 0x400;
  if (rest.size() < kPairLength) return "";
  const auto unit_at = [&](size_t at) {
    unsigned unit = 0;
    if (rest.substr(at, 2) == "\\u") std::from_chars(&rest[at + 2], rest.data() + at + 6, unit, 16);
    return unit;
  };
  const unsigned high = unit_at(0) - kHigh;
  const unsigned low = unit_at(kPairLength / 2) - kLow;
  if (high >= kEach || low >= kEach) return "";
  std::array<char, kPairLength> escape{};
  std::snprintf(escape.data(), escape.size(), "\\U%08x", 0x10000 + high * kEach + low);
  return escape.data();
}

/// Within double quotes, YAML has all of Python's escapes but that of an apostrophe.
std::string with_double_quotes(std::string_view literal) {
  std::string yaml;
  char quote = 0;
  bool may_open = true;
  for (size_t at = 0; at < literal.size(); ++at) {
    const char letter = literal[at];
    if (quote == 0) {
      if (may_open && (letter == '\'' || letter == '"')) quote = letter;
      if (letter != ' ')
        may_open = std::string_view("{[(,:\n").find(letter) != std::string_view::npos;
      yaml += quote != 0 ? '"' : letter;
    } else if (letter == quote) {
      yaml += '"';
      quote = 0;
    } else if (const std::string joined = joined_surrogates(literal.substr(at)); !joined.empty()) {
      yaml += joined;
      at += kPairLength - 1;
    } else if (letter == '\\' && at + 1 < literal.size()) {
      if (literal[++at] != '\'') yaml += '\\';
      yaml += literal[at];
    } else {
      if (letter == '"') yaml += '\\';
      yaml += letter;
    }
  }
  return yaml;
}

}  // namespace

Yaml Yaml::parse_literal(std::string_view source) { return parse(with_double_quotes(source)); }

Yaml Yaml::parse(std::string_view source) {
  // Open Images' 600 names take 12 kB, and ImageNet's 21,000 under 1 MB.
  constexpr size_t kMostBytes = 4 << 20;
  require(source.size() <= kMostBytes, "it is too large");
  yaml_parser_t parser;
  if (yaml_parser_initialize(&parser) == 0) throw std::bad_alloc();
  const std::unique_ptr<yaml_parser_t, void (*)(yaml_parser_t*)> owner(&parser, yaml_parser_delete);
  yaml_parser_set_input_string(&parser, reinterpret_cast<const unsigned char*>(source.data()),
                               source.size());
  return read_value(parser, 0).value_or(Yaml());
}

const Yaml& Yaml::operator[](std::string_view key) const {
  const auto found = std::ranges::find(keys, key, &Yaml::scalar);
  return found != keys.end() ? items[found - keys.begin()] : never_destroyed([] { return Yaml(); });
}

std::optional<bool> Yaml::boolean() const {
  if (scalar == "true" || scalar == "True") return true;
  if (scalar == "false" || scalar == "False") return false;
  return std::nullopt;
}

int Yaml::integer() const {
  int number = 0;
  const auto [end, error] = std::from_chars(scalar.data(), scalar.data() + scalar.size(), number);
  require(error == std::errc() && *end == '\0', "'", clipped(scalar, 40), "' is no whole number");
  return number;
}

}  // namespace dwell::vision
