#include "formats/tflite/file.h"

#include <algorithm>

namespace dwell::tflite {
namespace {

constexpr uint32_t kOldestVersion = 3;

const schema::Model* verified(Bytes bytes) {
  flatbuffers::Verifier verifier = verifier_for(bytes);
  require(schema::VerifyModelBuffer(verifier), "the TFLite file is damaged or cut off");
  return schema::GetModel(bytes.data());
}

}  // namespace

bool has_identifier(Bytes flatbuffer, const char* identifier) {
  return flatbuffer.size() >= sizeof(flatbuffers::uoffset_t) + flatbuffers::kFileIdentifierLength &&
         flatbuffers::BufferHasIdentifier(flatbuffer.data(), identifier);
}

flatbuffers::Verifier verifier_for(Bytes file) {
  // Large buffers and a zip of labels may follow the flatbuffer, even beyond its size limit.
  return {file.data(), std::min<size_t>(file.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1)};
}

File::File(Bytes bytes) : bytes_(bytes), model_(verified(bytes)) {
  require<UnsupportedError>(model_->version() >= kOldestVersion, "TFLite schema version ",
                            model_->version(), " is not supported");
}

const schema::SubGraph& File::subgraph(int64_t index) const {
  return entry_at(model_->subgraphs(), index, "subgraph");
}

std::string File::type_of(const schema::Operator& entry) const {
  const auto& code = entry_at(model_->operator_codes(), entry.opcode_index(), "operator code");
  // Old files have only the narrow field, and new ones cap it at 127.
  const auto builtin =
      std::max(code.builtin(), static_cast<schema::Builtin>(code.narrow_builtin()));
  if (builtin == schema::Builtin::CUSTOM) return flatbuffers::GetString(code.custom());
  const std::string name = schema::EnumNameBuiltin(builtin);
  return name.empty() ? text("builtin operator ", static_cast<int>(builtin)) : name;
}

Bytes File::buffer(uint32_t index) const {
  if (index == 0) return {};
  const schema::Buffer& entry = entry_at(model_->buffers(), index, "buffer");
  return inside_or_after(entry.data(), entry.offset(), entry.size());
}

Bytes File::custom_options(const schema::Operator& entry) const {
  return inside_or_after(entry.custom_options(), entry.custom_options_offset(),
                         entry.custom_options_size());
}

Bytes File::inside_or_after(const flatbuffers::Vector<uint8_t>* inside, uint64_t offset,
                            uint64_t size) const {
  // Writers use an offset of 1 as a placeholder.
  if (offset <= 1) return inside != nullptr ? Bytes(inside->data(), inside->size()) : Bytes();
  require(offset <= bytes_.size() && size <= bytes_.size() - offset,
          "its data lies beyond the end of the file, which may be cut off");
  return bytes_.subspan(offset, size);
}

}  // namespace dwell::tflite
