#include "formats/onnx/proto.h"

#include <protozero/pbf_reader.hpp>

#include "base/errors.h"
#include "base/limits.h"
#include "formats/control_flow.h"

namespace dwell::onnx {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

// A field is matched by its number and its wire type, so one of the wrong type is skipped.
constexpr uint32_t varint(uint32_t field) {
  return protozero::tag_and_type(field, pbf_wire_type::varint);
}
constexpr uint32_t fixed32(uint32_t field) {
  return protozero::tag_and_type(field, pbf_wire_type::fixed32);
}
constexpr uint32_t fixed64(uint32_t field) {
  return protozero::tag_and_type(field, pbf_wire_type::fixed64);
}
constexpr uint32_t delimited(uint32_t field) {
  return protozero::tag_and_type(field, pbf_wire_type::length_delimited);
}

std::string_view get_text(pbf_reader& message) {
  const protozero::data_view view = message.get_view();
  return {view.data(), view.size()};
}

std::string_view get_domain(pbf_reader& message) {
  const std::string_view domain = get_text(message);
  return domain == "ai.onnx" ? "" : domain;
}

/// Two bytes of a file can stand for an entry of hundreds.
template <class T>
void add(std::vector<T>& list, T entry) {
  MemoryLimit::claim(sizeof(T));
  list.push_back(std::move(entry));
}

template <class T, class Packed>
void append(std::vector<T>& list, const Packed& packed) {
  MemoryLimit::claim(static_cast<int64_t>(packed.size() * sizeof(T)));
  if (list.empty()) list.reserve(packed.size());
  for (const T element : packed) list.push_back(element);
}

std::pair<std::string_view, std::string_view> parse_entry(pbf_reader message) {
  std::pair<std::string_view, std::string_view> entry;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case delimited(1): entry.first = get_text(message); break;
      case delimited(2): entry.second = get_text(message); break;
      default: message.skip();
    }
  }
  return entry;
}

TensorProto parse_tensor(pbf_reader message) {
  TensorProto tensor;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(1): tensor.dims.push_back(message.get_int64()); break;
      case delimited(1): append(tensor.dims, message.get_packed_int64()); break;
      case varint(2): tensor.data_type = message.get_int64(); break;
      case fixed32(4): tensor.float_data.push_back(message.get_float()); break;
      case delimited(4): append(tensor.float_data, message.get_packed_float()); break;
      case varint(5):
      case varint(7): tensor.integer_data.push_back(message.get_int64()); break;
      case delimited(5):
      case delimited(7): append(tensor.integer_data, message.get_packed_int64()); break;
      case delimited(8): tensor.name = get_text(message); break;
      case delimited(9): tensor.raw_data = get_text(message); break;
      case fixed64(10): tensor.double_data.push_back(message.get_double()); break;
      case delimited(10): append(tensor.double_data, message.get_packed_double()); break;
      case delimited(13): tensor.external_data.insert(parse_entry(message.get_message())); break;
      case varint(14): tensor.is_external = message.get_int64() == 1; break;
      default: message.skip();
    }
  }
  return tensor;
}

GraphProto parse_graph(pbf_reader message, int depth);

AttributeProto parse_attribute(pbf_reader message, int depth) {
  constexpr int64_t kFloatType = 1;
  constexpr int64_t kIntegerType = 2;
  AttributeProto attribute;
  int64_t type = 0;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case delimited(1): attribute.name = get_text(message); break;
      case fixed32(2):
      case fixed32(7): attribute.floats.push_back(message.get_float()); break;
      case delimited(7): append(attribute.floats, message.get_packed_float()); break;
      case varint(3):
      case varint(8): attribute.integers.push_back(message.get_int64()); break;
      case delimited(8): append(attribute.integers, message.get_packed_int64()); break;
      case delimited(4):
      case delimited(9): add(attribute.strings, get_text(message)); break;
      case delimited(5): attribute.tensor = parse_tensor(message.get_message()); break;
      case delimited(6):
        MemoryLimit::claim(sizeof(GraphProto));
        attribute.graph =
            std::make_shared<GraphProto>(parse_graph(message.get_message(), depth + 1));
        break;
      case varint(20): type = message.get_int64(); break;
      case delimited(21): attribute.reference = get_text(message); break;
      default: message.skip();
    }
  }
  // A proto3 writer leaves out a zero.
  if (type == kFloatType && attribute.floats.empty()) attribute.floats = {0};
  if (type == kIntegerType && attribute.integers.empty()) attribute.integers = {0};
  return attribute;
}

NodeProto parse_node(pbf_reader message, int depth) {
  NodeProto node;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case delimited(1): add(node.inputs, get_text(message)); break;
      case delimited(2): add(node.outputs, get_text(message)); break;
      case delimited(3): node.name = get_text(message); break;
      case delimited(4): node.op_type = get_text(message); break;
      case delimited(5): add(node.attributes, parse_attribute(message.get_message(), depth)); break;
      case delimited(7): node.domain = get_domain(message); break;
      case delimited(8): node.overload = get_text(message); break;
      default: message.skip();
    }
  }
  return node;
}

DimensionProto parse_dimension(pbf_reader message) {
  DimensionProto dimension;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(1): dimension.size = message.get_int64(); break;
      case delimited(2): dimension.name = get_text(message); break;
      default: message.skip();
    }
  }
  return dimension;
}

std::vector<DimensionProto> parse_shape(pbf_reader message) {
  std::vector<DimensionProto> shape;
  while (message.next(1, pbf_wire_type::length_delimited)) {
    add(shape, parse_dimension(message.get_message()));
  }
  return shape;
}

void parse_type(pbf_reader type, ValueInfoProto& info) {
  if (!type.next(1, pbf_wire_type::length_delimited)) return;
  for (pbf_reader message = type.get_message(); message.next();) {
    switch (message.tag_and_type()) {
      case varint(1): info.data_type = message.get_int64(); break;
      case delimited(2): info.shape = parse_shape(message.get_message()); break;
      default: message.skip();
    }
  }
}

ValueInfoProto parse_value_info(pbf_reader message) {
  ValueInfoProto info;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case delimited(1): info.name = get_text(message); break;
      case delimited(2): parse_type(message.get_message(), info); break;
      default: message.skip();
    }
  }
  return info;
}

GraphProto parse_graph(pbf_reader message, int depth) {
  require(depth <= kDeepestNesting, "graphs are nested more than ", kDeepestNesting, " deep");
  GraphProto graph;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case delimited(1): add(graph.nodes, parse_node(message.get_message(), depth)); break;
      case delimited(2): graph.name = get_text(message); break;
      case delimited(5): add(graph.initializers, parse_tensor(message.get_message())); break;
      case delimited(10): graph.description = get_text(message); break;
      case delimited(11): add(graph.inputs, parse_value_info(message.get_message())); break;
      case delimited(12): add(graph.outputs, parse_value_info(message.get_message())); break;
      case delimited(13): add(graph.value_info, parse_value_info(message.get_message())); break;
      case delimited(15): graph.has_sparse_initializers = true; [[fallthrough]];
      default: message.skip();
    }
  }
  return graph;
}

void parse_opset(pbf_reader message, std::optional<int64_t>& standard) {
  std::string_view domain;
  int64_t version = 0;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case delimited(1): domain = get_domain(message); break;
      case varint(2): version = message.get_int64(); break;
      default: message.skip();
    }
  }
  if (domain.empty()) standard = version;
}

void add_function(pbf_reader message, ModelProto& model) {
  MemoryLimit::claim(sizeof(FunctionProto));
  FunctionProto function;
  NodeProto& signature = function.signature;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case delimited(1): signature.op_type = get_text(message); break;
      case delimited(4): add(signature.inputs, get_text(message)); break;
      case delimited(5): add(signature.outputs, get_text(message)); break;
      case delimited(7): add(function.nodes, parse_node(message.get_message(), 0)); break;
      case delimited(9): parse_opset(message.get_message(), function.opset); break;
      case delimited(10): signature.domain = get_domain(message); break;
      case delimited(11):
        add(signature.attributes, parse_attribute(message.get_message(), 0));
        break;
      case delimited(13): signature.overload = get_text(message); break;
      default: message.skip();
    }
  }
  const FunctionKey key = function_key(signature);
  model.functions.emplace(key, std::move(function));
}

}  // namespace

ModelProto parse_model(std::string_view bytes) {
  constexpr std::string_view kDamaged = "the ONNX file is cut off or damaged";
  ModelProto model;
  bool names_opset = false;
  try {
    for (pbf_reader message(bytes.data(), bytes.size()); message.next();) {
      switch (message.tag_and_type()) {
        case varint(1): model.ir_version = message.get_int64(); break;
        case delimited(2): model.producer = get_text(message); break;
        case delimited(4): model.domain = get_text(message); break;
        case varint(5): model.version = message.get_int64(); break;
        case delimited(6): model.description = get_text(message); break;
        case delimited(7): model.graph = parse_graph(message.get_message(), 0); break;
        case delimited(8):
          parse_opset(message.get_message(), model.opset);
          names_opset = true;
          break;
        case delimited(25): add_function(message.get_message(), model); break;
        case delimited(14): model.properties.insert(parse_entry(message.get_message())); break;
        default: message.skip();
      }
    }
  } catch (const protozero::exception&) {
    fail(kDamaged);
  }
  require(!model.graph.outputs.empty(), kDamaged, ": it has no graph with outputs");
  require(names_opset, kDamaged, ": it names no opset");
  return model;
}

}  // namespace dwell::onnx
