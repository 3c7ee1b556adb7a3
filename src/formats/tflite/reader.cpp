#include "formats/tflite/reader.h"

#include <ranges>
#include <string>
#include <vector>

#include "formats/tflite/metadata.h"
#include "formats/tflite/subgraph.h"
#include "formats/tflite/translators.h"

namespace dwell {

bool is_tflite(const ModelFile& file) {
  return tflite::has_identifier(file.bytes.elements<uint8_t>(), tflite::schema::ModelIdentifier());
}

std::vector<std::string> tflite_operator_names() {
  std::vector<std::string> names(tflite::kControlFlow.begin(), tflite::kControlFlow.end());
  for (const std::string_view type : std::views::keys(tflite::translators()))
    names.emplace_back(type);
  return names;
}

Graph read_tflite(const ModelFile& file, Metadata& metadata) {
  const tflite::File contents(file.bytes.elements<uint8_t>());
  metadata = tflite::read_metadata(contents);
  return tflite::SubgraphReader(contents).read_model(file.input_shapes);
}

}  // namespace dwell
