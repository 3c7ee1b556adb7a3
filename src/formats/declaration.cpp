#include "formats/declaration.h"

#include "formats/onnx/proto.h"
#include "formats/onnx/reader.h"
#include "formats/tflite/file.h"
#include "formats/tflite/reader.h"
#include "graph/tensors.h"

namespace dwell {
namespace {

std::vector<DeclaredTensor> declare(const std::vector<onnx::ValueInfoProto>& values) {
  std::vector<DeclaredTensor> tensors;
  for (const onnx::ValueInfoProto& value : values) {
    DeclaredTensor& tensor = tensors.emplace_back();
    tensor.name = value.name;
    if (!value.shape) continue;
    for (const auto& [size, name] : *value.shape) {
      tensor.signature.push_back(name.empty() ? Dimension(size) : std::string(name));
    }
  }
  return tensors;
}

Declaration declare(const onnx::ModelProto& model) {
  return {.format = "onnx",
          .inputs = declare(model.graph.inputs),
          .outputs = declare(model.graph.outputs),
          .texts = {{"producer_name", std::string(model.producer)},
                    {"domain", std::string(model.domain)},
                    {"description", std::string(model.description)},
                    {"graph_name", std::string(model.graph.name)},
                    {"graph_description", std::string(model.graph.description)}},
          .version = model.version};
}

std::vector<DeclaredTensor> declare(const tflite::schema::SubGraph& graph, const Shape& indices) {
  std::vector<DeclaredTensor> tensors;
  for (const int64_t index : indices) {
    const tflite::schema::Tensor& entry = tflite::entry_at(graph.tensors(), index, "tensor");
    const Shape signature = tflite::integers(entry.shape_signature());
    tensors.push_back({.name = flatbuffers::GetString(entry.name()),
                       .index = index,
                       .shape = tflite::integers(entry.shape()),
                       .signature = {signature.begin(), signature.end()}});
  }
  return tensors;
}

Declaration declare(const tflite::schema::SubGraph& graph) {
  return {.format = "tflite",
          .inputs = declare(graph, tflite::integers(graph.inputs())),
          .outputs = declare(graph, tflite::integers(graph.outputs()))};
}

}  // namespace

Declaration declaration_of(const ModelFile& file) {
  if (is_tflite(file)) return declare(tflite::File(file.bytes.elements<uint8_t>()).subgraph());
  if (!is_onnx(file)) return {};
  return declare(onnx::parse_model(raw_bytes(file.bytes)));
}

}  // namespace dwell
