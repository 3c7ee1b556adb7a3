#include "formats/tflite/metadata.h"

#include <sstream>

#include "base/limits.h"
#include "formats/tflite/metadata_generated.h"
#include "formats/zip.h"

namespace dwell::tflite {
namespace {

/// A copy, as the file need not align it.
std::vector<uint8_t> find_buffer(const File& file) {
  for (const schema::Annotation* entry : entries(file.model().annotations())) {
    if (flatbuffers::GetString(entry->name()) != "TFLITE_METADATA") continue;
    const Bytes stored = file.buffer(entry->buffer());
    return {stored.begin(), stored.end()};
  }
  return {};
}

std::vector<float> floats(const flatbuffers::Vector<float>* list) {
  return list != nullptr ? std::vector<float>(list->begin(), list->end()) : std::vector<float>();
}

std::vector<std::string> lines_of(std::string_view contents) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (contents.starts_with(kByteOrderMark)) contents.remove_prefix(kByteOrderMark.size());
  std::istringstream stream{std::string(contents)};
  stream.exceptions(std::ios::badbit);
  std::vector<std::string> lines;
  for (std::string line; std::getline(stream, line); lines.push_back(line)) {
    MemoryLimit::claim(int64_t{sizeof(std::string)} + std::ssize(line));
    if (line.ends_with('\r')) line.pop_back();
  }
  return lines;
}

void read_normalization(const usage::Tensor& input, Metadata& metadata) {
  for (const usage::Step* step : entries(input.steps())) {
    if (const usage::Normalization* options = step->options_as_Normalization()) {
      metadata.mean = floats(options->mean());
      metadata.std = floats(options->deviation());
    }
  }
}

/// The first list is the default, and later ones are its translations. A tool that rewrites a model
/// may keep the list's name and drop the zip.
void read_labels(const usage::SubGraph& subgraph, Metadata& metadata) {
  for (const usage::Tensor* output : entries(subgraph.outputs())) {
    for (const usage::PackedFile* list : entries(output->files())) {
      const bool has_labels = list->type() == usage::FileType::AXIS_LABELS ||
                              list->type() == usage::FileType::VALUE_LABELS;
      const auto packed = metadata.properties.find(flatbuffers::GetString(list->name()));
      if (!has_labels || packed == metadata.properties.end()) continue;
      metadata.labels = lines_of(packed->second);
      return;
    }
  }
}

}  // namespace

Metadata read_metadata(const File& file) try {
  // Far more than labels need.
  constexpr int32_t kMostPackedBytes = 64 << 20;
  Metadata metadata{.properties = unzip(file.bytes(), kMostPackedBytes)};
  const std::vector<uint8_t> buffer = find_buffer(file);
  // Another identifier stands for a later, incompatible layout.
  if (!has_identifier(buffer, usage::ModelIdentifier())) return metadata;
  flatbuffers::Verifier verifier(buffer.data(), buffer.size());
  require(usage::VerifyModelBuffer(verifier), "TFLITE_METADATA is damaged");
  const auto subgraphs = entries(usage::GetModel(buffer.data())->subgraphs());
  if (subgraphs.empty()) return metadata;
  const auto inputs = entries(subgraphs[0]->inputs());
  if (!inputs.empty()) read_normalization(*inputs[0], metadata);
  read_labels(*subgraphs[0], metadata);
  return metadata;
} catch (const Error&) {
  rethrow_in("the metadata");
}

}  // namespace dwell::tflite
