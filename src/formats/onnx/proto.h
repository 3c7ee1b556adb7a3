// The part of onnx.proto that Dwell reads. Every view points into the file's bytes.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

namespace dwell::onnx {

struct TensorProto {
  std::string_view name;
  int64_t data_type = 0;
  std::vector<int64_t> dims;
  std::optional<std::string_view> raw_data;
  std::vector<float> float_data;
  std::vector<double> double_data;
  /// Both int32_data and int64_data.
  std::vector<int64_t> integer_data;
  bool is_external = false;
  std::map<std::string_view, std::string_view> external_data;
};

struct GraphProto;

/// A single number or string is a list of one.
struct AttributeProto {
  std::string_view name;
  std::vector<int64_t> integers;
  std::vector<float> floats;
  std::vector<std::string_view> strings;
  std::optional<TensorProto> tensor;
  std::shared_ptr<const GraphProto> graph;
  /// Inside a function: the attribute of the calling node that gives the value.
  std::string_view reference;
};

struct NodeProto {
  std::string_view name;
  /// Empty for the standard domain, however the file spells it.
  std::string_view domain;
  std::string_view op_type;
  std::string_view overload;
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  std::vector<AttributeProto> attributes;
};

struct DimensionProto {
  /// Negative if the dimension is free.
  int64_t size = -1;
  std::string_view name;
};

struct ValueInfoProto {
  std::string_view name;
  /// 0 for anything but a tensor.
  int64_t data_type = 0;
  std::optional<std::vector<DimensionProto>> shape;
};

struct GraphProto {
  std::string_view name;
  std::string_view description;
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  bool has_sparse_initializers = false;
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
  std::vector<ValueInfoProto> value_info;
};

struct FunctionProto {
  /// As a node that would call it: its names, its parameters and its attributes' defaults.
  NodeProto signature;
  std::vector<NodeProto> nodes;
  std::optional<int64_t> opset;
};

using FunctionKey = std::tuple<std::string_view, std::string_view, std::string_view>;

/// What tells the functions that a node may call apart.
inline FunctionKey function_key(const NodeProto& node) {
  return {node.op_type, node.domain, node.overload};
}

struct ModelProto {
  int64_t ir_version = 0;
  std::string_view producer;
  std::string_view domain;
  std::optional<int64_t> version;
  std::string_view description;
  GraphProto graph;
  std::map<FunctionKey, FunctionProto> functions;
  /// The version of the standard domain.
  std::optional<int64_t> opset;
  std::map<std::string_view, std::string_view> properties;
};

/// Throws `ModelError` if the bytes are no complete model.
ModelProto parse_model(std::string_view bytes);

}  // namespace dwell::onnx
