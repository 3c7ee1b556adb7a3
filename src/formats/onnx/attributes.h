#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "dwell/tensor.h"
#include "formats/onnx/proto.h"
#include "formats/onnx/tensor_data.h"
#include "formats/read.h"

namespace dwell::onnx {

/// A node's attributes. It remembers which were read, so that none is ignored by accident.
class Attributes {
 public:
  Attributes(std::span<const AttributeProto> attributes, const ModelFile& file)
      : attributes_(attributes), was_read_(attributes.size()), file_(file) {}

  std::optional<int64_t> integer(std::string_view name);
  std::optional<float> real(std::string_view name);
  std::optional<Shape> integers(std::string_view name);
  /// A list that holds `count` numbers, or is left out.
  Shape integers(std::string_view name, size_t count, int64_t otherwise);
  std::optional<std::vector<float>> reals(std::string_view name);
  /// With `narrow`, it takes a narrow type too, and notes it there.
  std::optional<Tensor> tensor(std::string_view name, const NarrowType** narrow = nullptr);
  /// Empty if the attribute is absent.
  std::vector<std::string_view> strings(std::string_view name);
  /// Throws if the attribute is absent.
  const GraphProto& graph(std::string_view name);
  bool flag(std::string_view name, bool otherwise = false);

  /// The meaning of a string. The first choice is the default, and any string not listed is
  /// refused.
  template <class Meaning>
  Meaning choice(std::string_view name,
                 std::initializer_list<std::pair<std::string_view, Meaning>> choices) {
    const std::vector<std::string_view> given = strings(name);
    for (const auto& [spelling, meaning] : choices) {
      if (given.empty() || given[0].empty() || given[0] == spelling) return meaning;
    }
    fail<UnsupportedError>(name, " '", given[0], "' is not supported");
  }

  /// Refuses any value but the one that is implemented.
  void expect(std::string_view name, int64_t implemented);
  /// Accepts attributes that cannot change the result.
  void ignore(std::initializer_list<std::string_view> names);
  void refuse_unread() const;

 private:
  const AttributeProto* read(std::string_view name);

  std::span<const AttributeProto> attributes_;
  std::vector<bool> was_read_;
  const ModelFile& file_;
};

/// The value of an attribute that has no default.
template <class T>
T required(std::optional<T> attribute, std::string_view name) {
  if (!attribute) fail("'", name, "' is missing");
  return *std::move(attribute);
}

}  // namespace dwell::onnx
