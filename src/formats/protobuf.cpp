#include "formats/protobuf.h"

#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <ranges>
#include <utility>

#include "base/errors.h"

namespace dwell::protobuf {

std::string_view Message::Field::contents() const {
  protozero::pbf_reader reader(encoded.data(), encoded.size());
  reader.next();
  const protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

Message::Message(std::string_view bytes, const std::shared_ptr<const std::string>& owner) {
  for (protozero::pbf_reader reader(bytes.data(), bytes.size()); reader.next();) {
    const uint32_t number = reader.tag();
    const bool is_delimited = reader.wire_type() == protozero::pbf_wire_type::length_delimited;
    reader.skip();
    const size_t size = bytes.size() - reader.length();
    fields_.push_back({number, is_delimited, bytes.substr(0, size), owner});
    bytes.remove_prefix(size);
  }
}

std::string_view Message::text(uint32_t number) const {
  for (const Field& field : std::views::reverse(fields_)) {
    if (field.number == number && field.is_delimited) return field.contents();
  }
  return {};
}

Message Message::last(uint32_t number) const {
  const std::vector<Message> messages = all(number);
  return messages.empty() ? Message() : messages.back();
}

std::vector<Message> Message::all(uint32_t number) const {
  std::vector<Message> messages;
  for (const Field& field : fields_) {
    if (field.number == number && field.is_delimited) {
      messages.push_back({field.contents(), field.owner});
    }
  }
  return messages;
}

std::vector<Message> Message::take(uint32_t number) {
  std::vector<Message> messages = all(number);
  remove(number);
  return messages;
}

Message& Message::remove(uint32_t number) {
  std::erase_if(fields_, [&](const Field& field) { return field.number == number; });
  return *this;
}

Message& Message::add(uint32_t number, int64_t integer) {
  std::string encoded;
  protozero::pbf_writer(encoded).add_int64(number, integer);
  return append(std::move(encoded));
}

Message& Message::add(uint32_t number, std::string_view bytes) {
  require<UnsupportedError>(bytes.size() < INT32_MAX,
                            "it would be larger than 2 GiB, the most for one protobuf file");
  std::string encoded;
  protozero::pbf_writer(encoded).add_bytes(number, bytes.data(), bytes.size());
  return append(std::move(encoded));
}

Message& Message::append(std::string encoded) {
  const auto owner = std::make_shared<const std::string>(std::move(encoded));
  fields_.push_back(Message(*owner, owner).fields_.front());
  return *this;
}

std::string Message::encode() const {
  std::vector<Field> sorted = fields_;
  std::ranges::stable_sort(sorted, {}, &Field::number);
  size_t size = 0;
  for (const Field& field : sorted) size += field.encoded.size();
  std::string bytes;
  bytes.reserve(size);
  for (const Field& field : sorted) bytes += field.encoded;
  return bytes;
}

}  // namespace dwell::protobuf
