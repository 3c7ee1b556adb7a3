#include "formats/openvino/attributes.h"

#include <algorithm>
#include <charconv>

#include "graph/shape.h"

namespace dwell::openvino {
namespace {

std::string_view trimmed(std::string_view word) {
  constexpr std::string_view kSpaces = " \t\r\n";
  word.remove_prefix(std::min(word.find_first_not_of(kSpaces), word.size()));
  return word.substr(0, word.find_last_not_of(kSpaces) + 1);
}

template <class T>
T to_number(std::string_view digits, std::string_view role, std::string_view kind) {
  digits = trimmed(digits);
  T number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  require(error == std::errc() && end == digits.end(), role, " '", digits, "' is not ", kind);
  return number;
}

template <class Convert>
auto converted(std::optional<std::string_view> list, Convert convert) {
  std::vector<decltype(convert(""))> items;
  for (const std::string& item : split_list(list.value_or(""))) items.push_back(convert(item));
  return items;
}

}  // namespace

std::vector<std::string> split_list(std::string_view list) {
  if (trimmed(list).empty()) return {};
  std::vector<std::string> items(1);
  for (const char letter : list) {
    if (letter != ',') {
      items.back() += letter;
    } else if (items.back().ends_with('\\')) {
      items.back().back() = ',';
    } else {
      items.emplace_back();
    }
  }
  for (std::string& item : items) item = std::string(trimmed(item));
  return items;
}

int64_t to_integer(std::string_view digits, std::string_view role) {
  return to_number<int64_t>(digits, role, "an integer");
}

double to_double(std::string_view digits, std::string_view role) {
  return to_number<double>(digits, role, "a number");
}

float to_real(std::string_view digits, std::string_view role) {
  // Files spell an open bound as the largest double.
  return static_cast<float>(to_double(digits, role));
}

int64_t to_size(std::string_view digits) {
  require<UnsupportedError>(digits != "...", "a tensor of unknown rank is not supported");
  if (digits == "?" || digits.find("..") != std::string_view::npos) return new_free_size();
  const int64_t size = to_integer(digits, "the size");
  require(size >= -1, "a size cannot be ", size);
  return size == -1 ? new_free_size() : size;
}

bool equal_ignoring_case(std::string_view a, std::string_view b) {
  const auto lower = [](char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
  };
  return std::ranges::equal(a, b, {}, lower, lower);
}

void Attributes::add(std::string name, std::string value) {
  if (!value.empty()) entries_.push_back({std::move(name), std::move(value)});
}

std::optional<std::string_view> Attributes::find(std::string_view name) {
  const auto entry = std::ranges::find(entries_, name, &Entry::name);
  if (entry == entries_.end()) return {};
  entry->was_read = true;
  return entry->value;
}

std::string_view Attributes::string(std::string_view name) {
  const std::optional<std::string_view> value = find(name);
  if (!value) fail("'", name, "' is missing");
  return *value;
}

int64_t Attributes::integer(std::string_view name, std::optional<int64_t> otherwise) {
  return otherwise && !find(name) ? *otherwise : to_integer(string(name), name);
}

float Attributes::real(std::string_view name, std::optional<float> otherwise) {
  return otherwise && !find(name) ? *otherwise : to_real(string(name), name);
}

bool Attributes::flag(std::string_view name, bool otherwise) {
  if (!find(name)) return otherwise;
  return choice<bool>(name, {{"true", true}, {"1", true}, {"false", false}, {"0", false}});
}

Shape Attributes::integers(std::string_view name) {
  return converted(find(name), [&](std::string_view item) { return to_integer(item, name); });
}

std::vector<float> Attributes::reals(std::string_view name) {
  return converted(find(name), [&](std::string_view item) { return to_real(item, name); });
}

Shape Attributes::sizes(std::string_view name) { return converted(find(name), to_size); }

void Attributes::expect(std::string_view name, float implemented) {
  for (const float value : reals(name)) {
    require<UnsupportedError>(value == implemented, name, " = ", value, " is not supported");
  }
}

void Attributes::ignore(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) find(name);
}

void Attributes::refuse_unread() const {
  for (const Entry& entry : entries_) {
    require<UnsupportedError>(entry.was_read, "the attribute '", entry.name, "' is not supported");
  }
}

}  // namespace dwell::openvino
