// The XML of a model as plain records, with its edges followed and its layers in order.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dwell/metadata.h"
#include "formats/openvino/attributes.h"

namespace dwell::openvino {

/// The first version with Parameter, Const and Result layers. Earlier ones are called legacy.
inline constexpr int64_t kFirstModernVersion = 10;

/// A stretch of the .bin file.
struct Blob {
  int64_t offset = 0;
  int64_t size = 0;
  std::string precision;
};

/// An output of a layer. Both numbers are positions, not the file's ids.
struct Source {
  size_t layer = 0;
  size_t output = 0;

  auto operator<=>(const Source&) const = default;
};

struct Port {
  int64_t id = 0;
  /// Empty for a scalar, and also where the file gives no sizes.
  Shape shape;
  std::string precision;
  std::vector<std::string> names;
  /// What an input reads.
  std::optional<Source> source;
};

/// What the file asks to be done to one channel of an input: (x - mean) / scale.
struct Preprocessing {
  float mean = 0;
  std::optional<Blob> mean_image;
  float scale = 1;
};

/// Ties a port of an If, a Loop or a TensorIterator to a Parameter or a Result of a body.
struct PortMapping {
  /// The place among the inputs. For outputs, only the order of these numbers counts.
  int64_t port = 0;
  /// The position of the body's layer.
  size_t layer = 0;
  /// "current_iteration" or "execution_condition" for a layer that no port is tied to.
  std::string purpose;
  /// If there is an axis, each turn reads or gives a part of the tensor. `end` is inclusive.
  std::optional<int64_t> axis;
  int64_t start = 0;
  int64_t end = -1;
  int64_t stride = 1;
  int64_t part_size = 1;
};

struct Body;

struct Layer {
  std::string name;
  std::string type;
  /// Such as "opset8". Legacy layers have none.
  std::string version;
  std::string precision;
  Attributes attributes;
  /// In the order of their ids.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::map<std::string, Blob> blobs;
  std::vector<Preprocessing> preprocessing;
  /// The names that a Result gives to its tensor.
  std::vector<std::string> output_names;
  /// A loop's one, or those of an If for false and for true.
  std::vector<Body> bodies;

  /// "node 'conv1' (Convolution)", for errors.
  std::string label() const;
};

struct Document {
  int64_t version = 0;
  /// As the file lists them.
  std::vector<Layer> layers;
  /// The positions of the layers, each behind those that it reads.
  std::vector<size_t> order;
  Metadata metadata;

  bool is_legacy() const { return version < kFirstModernVersion; }
};

struct Body {
  Document document;
  std::vector<PortMapping> inputs;
  /// In the order of their ports.
  std::vector<PortMapping> outputs;
  /// For each Parameter that reads a Result of the turn before, by position.
  std::map<size_t, size_t> back_edges;
};

/// Throws `ModelError` for bad XML, a dangling edge, an unconnected input or a cycle.
Document parse_document(std::string_view xml);

}  // namespace dwell::openvino
