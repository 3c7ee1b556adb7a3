#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace dwell::protobuf {

/// A protobuf message as a list of encoded fields, so that those that nobody asks for stay as they
/// are.
class Message {
 public:
  Message() = default;
  /// Refers to the bytes, which must be well formed.
  explicit Message(std::string_view bytes) : Message(bytes, nullptr) {}

  /// The last string of this number, or an empty one.
  std::string_view text(uint32_t number) const;
  /// The same as a message.
  Message last(uint32_t number) const;
  std::vector<Message> all(uint32_t number) const;
  /// Removes those too.
  std::vector<Message> take(uint32_t number);

  Message& remove(uint32_t number);
  Message& add(uint32_t number, int64_t integer);
  Message& add(uint32_t number, std::string_view bytes);
  Message& add(uint32_t number, const Message& message) { return add(number, message.encode()); }
  template <class Value>
  Message& set(uint32_t number, const Value& value) {
    return remove(number).add(number, value);
  }

  /// In the order of the fields' numbers, as protobuf writes them.
  std::string encode() const;

 private:
  struct Field {
    uint32_t number;
    bool is_delimited;
    /// With its tag.
    std::string_view encoded;
    /// Null if the bytes are the caller's.
    std::shared_ptr<const std::string> owner;

    std::string_view contents() const;
  };

  Message(std::string_view bytes, const std::shared_ptr<const std::string>& owner);
  Message& append(std::string encoded);

  std::vector<Field> fields_;
};

}  // namespace dwell::protobuf
