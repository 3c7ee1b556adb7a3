#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <protozero/buffer_string.hpp>
#include <protozero/pbf_reader.hpp>
#include <protozero/varint.hpp>
#include <vector>

#include "formats/onnx/reader.h"
#include "formats/openvino/reader.h"
#include "fuzz/targets.h"

namespace dwell::fuzz {
namespace {

float telling_float(Random& random) {
  using Limits = std::numeric_limits<float>;
  constexpr std::array kEdges = {Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity(),
                                 Limits::max(),       Limits::min(),      Limits::denorm_min()};
  if (random() % 2 == 0) return kEdges[random() % kEdges.size()];
  return static_cast<float>(telling_number(random)) / 2;
}

/// Overwrites an aligned number. ONNX's payloads hold these, and all of a TFLite file does.
template <class T>
void overwrite(std::string& bytes, T number, Random& random) {
  if (bytes.size() < sizeof number) return;
  std::memcpy(&bytes[random() % (bytes.size() / sizeof number) * sizeof number], &number,
              sizeof number);
}

/// Another operator meets inputs of types and ranks that its tests never gave it.
const std::string& some_operator(bool is_onnx, Random& random) {
  static const std::array kNames = {onnx_operator_names(), openvino_operator_names(false),
                                    openvino_operator_names(true)};
  const std::vector<std::string>& names = kNames.at(is_onnx ? 0 : 1 + random() % 2);
  return names[random() % names.size()];
}

std::string varint(uint64_t number) {
  std::string bytes;
  protozero::add_varint_to_buffer(&bytes, number);
  return bytes;
}

/// Each field with its tag. None if the bytes are no message.
std::vector<std::string> fields_of(const std::string& message) try {
  std::vector<std::string> fields;
  for (protozero::pbf_reader reader(message); reader.length() > 0;) {
    const char* begin = reader.data().data();
    reader.next();
    reader.skip();
    fields.emplace_back(begin, reader.data().data());
  }
  return fields;
} catch (const protozero::exception&) {
  return {};
}

void mutate_field(std::string& field, Random& random) {
  protozero::pbf_reader reader(field);
  reader.next();
  const std::string tag = varint(reader.tag_and_type());
  if (reader.wire_type() == protozero::pbf_wire_type::varint) {
    field = tag + varint(telling_number(random));
  } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
    std::string inner = reader.get_string();
    constexpr uint32_t kOperatorField = 4;
    if (reader.tag() == kOperatorField) {
      inner = some_operator(/*is_onnx=*/true, random);
    } else {
      mutate_protobuf(inner, random);
    }
    field = tag + varint(inner.size()) + inner;
  } else {
    std::string number = reader.data().to_string();
    overwrite(number, telling_float(random), random);
    field = tag + number;
  }
}

/// What stands between the quotation marks of some attribute that opens like this.
std::string_view some_value(std::string_view text, std::string_view opening, Random& random) {
  const size_t at = text.find(opening, random() % text.size());
  text.remove_prefix(at == std::string_view::npos ? text.size() : at + opening.size());
  return text.substr(0, text.find('"'));
}

std::string_view number_after(std::string_view text, size_t from) {
  text.remove_prefix(std::min(text.find_first_of("0123456789", from), text.size()));
  return text.substr(0, text.find_first_not_of("0123456789."));
}

}  // namespace

int64_t telling_number(Random& random) {
  constexpr std::array kPowers = {6, 7, 8, 10, 12, 15, 16, 20, 24, 30, 31, 32, 40, 62, 63};
  if (random() % 3 != 0) return static_cast<int64_t>(random() % 12) - 3;
  const uint64_t near = (uint64_t{1} << kPowers[random() % kPowers.size()]) - random() % 2;
  return static_cast<int64_t>(random() % 4 == 0 ? -near : near);
}

void mutate_words(std::string& bytes, Random& random) {
  switch (random() % 8) {
    case 0: return overwrite(bytes, telling_float(random), random);
    case 1: return overwrite(bytes, telling_number(random), random);
    case 2: return overwrite(bytes, static_cast<uint8_t>(random()), random);
    case 3: return overwrite(bytes, static_cast<int32_t>(random() % 160), random);  // An operator.
    default: return overwrite(bytes, static_cast<int32_t>(telling_number(random)), random);
  }
}

void mutate_protobuf(std::string& bytes, Random& random) {
  std::vector<std::string> fields = fields_of(bytes);
  if (fields.empty()) return mutate_words(bytes, random);
  // The longer of two, so that the graph comes up more often than the version beside it.
  std::string& other = fields[random() % fields.size()];
  std::string& first = fields[random() % fields.size()];
  std::string& field = first.size() < other.size() && random() % 2 == 0 ? other : first;
  switch (random() % 16) {
    case 0: field.clear(); break;
    case 1: field += field; break;
    case 2: std::swap(first, other); break;
    default: mutate_field(field, random);
  }
  bytes.clear();
  for (const std::string& each : fields) bytes += each;
}

void mutate_text(std::string& bytes, Random& random) {
  const std::string text = bytes.substr(0, bytes.find('\0'));
  if (text.empty() || random() % 6 == 0) return mutate_words(bytes, random);
  const auto replace = [&](std::string_view part, std::string_view with) {
    bytes.replace(part.data() - text.data(), part.size(), with);
  };
  const auto value = [&](std::string_view opening) { return some_value(text, opening, random); };
  switch (random() % 12) {
    case 0:
    case 1: return replace(value("=\""), value("=\""));
    case 2: return replace(value("from-layer=\""), value("from-layer=\""));
    case 3: return replace(value(" type=\""), some_operator(/*is_onnx=*/false, random));
    default: break;
  }
  std::string number = std::to_string(telling_number(random));
  if (random() % 8 == 0) number = std::to_string(telling_float(random));
  if (random() % 8 == 0) number = random() % 2 == 0 ? number + "," + number : "";
  // The layers' own attributes are a small part of a file.
  const size_t data = text.find("<data", random() % text.size());
  const bool takes_data = data != std::string::npos && random() % 2 == 0;
  const size_t from = takes_data
                          ? data + random() % (std::min(text.find('>', data), text.size()) - data)
                          : random();
  replace(number_after(text, from % text.size()), number);
}

}  // namespace dwell::fuzz
