#include "formats/tflite/reader.h"

#include <ranges>
#include <string>
#include <vector>

#include "formats/tflite/metadata.h"
#include "formats/tflite/options.h"
#include "formats/tflite/translators.h"
#include "formats/unsupported.h"

namespace dwell {
namespace tflite {
namespace {

/// Operators have no names of their own, so each goes by its first output's.
std::string name_of(const schema::Operator& entry, const TensorTable& tensors) {
  return length(entry.outputs()) > 0 ? tensors.name(entry.outputs()->Get(0)) : "";
}

std::vector<const schema::Operator*> supported_operators(const File& file,
                                                         const TensorTable& tensors) {
  std::vector<const schema::Operator*> operators = entries(file.subgraph().operators());
  UnsupportedOperators unsupported;
  for (const schema::Operator* entry : operators) {
    const std::string type = file.type_of(*entry);
    if (!translators().contains(type)) unsupported.add(type, name_of(*entry, tensors));
  }
  unsupported.throw_if_any();
  return operators;
}

Graph read(const File& file, const std::map<int64_t, Shape>& input_shapes) {
  Graph graph;
  TensorTable tensors(file, graph);
  const std::vector<const schema::Operator*> operators = supported_operators(file, tensors);
  for (const int64_t index : integers(file.subgraph().inputs())) tensors.add_input(index);
  for (const auto& [index, shape] : input_shapes) tensors.value(index)->shape = shape;

  for (const schema::Operator* entry : operators) {
    const std::string type = file.type_of(*entry);
    try {
      Operation operation(file, *entry, tensors, graph);
      check_options(file, *entry, operation);
      translators().at(type)(operation);
      const Shape outputs = integers(entry->outputs());
      if (outputs.size() == 1) tensors.writer(outputs[0]) = entry;
      // Converters cannot infer the shapes of a custom operator, and declare anything.
      if (!file.custom_options(*entry).empty()) continue;
      for (const int64_t output : outputs) tensors.check_shape(output);
    } catch (const Error&) {
      rethrow_in(text(type, " '", name_of(*entry, tensors), "'"));
    }
  }

  std::vector<Output> outputs;
  for (const int64_t index : integers(file.subgraph().outputs())) {
    outputs.push_back({tensors.name(index), tensors.value(index)});
  }
  require(!outputs.empty(), "the model has no outputs");
  graph.set_outputs(std::move(outputs));
  return graph;
}

}  // namespace
}  // namespace tflite

bool is_tflite(const ModelFile& file) {
  return tflite::has_identifier(file.bytes.elements<uint8_t>(), tflite::schema::ModelIdentifier());
}

std::vector<std::string> tflite_operator_names() {
  const auto types = std::views::keys(tflite::translators());
  return {types.begin(), types.end()};
}

Graph read_tflite(const ModelFile& file, Metadata& metadata) {
  const tflite::File contents(file.bytes.elements<uint8_t>());
  metadata = tflite::read_metadata(contents);
  return tflite::read(contents, file.input_shapes);
}

}  // namespace dwell
